import epy


def cycles(device, kernel, *arguments):
    with epy.profile() as profile:
        (result,) = epy.offload(kernel, target=0, device=device)(*arguments)
    return result, profile.cycles[0]


def test_a_handler_has_the_variables_as_machine_code_left_them(reused_device):
    def kernel(divisors):
        total = done = errors = 0
        for i in range(len(divisors)):
            try:
                done = i
                total += 1000 // divisors[i]
                done = -1
            except ZeroDivisionError:
                errors += done
        return total, errors

    divisors = [n % 100 for n in range(1, 400)]
    result, spent = cycles(reused_device, kernel, divisors)
    assert result == kernel(divisors)
    assert spent < 100 * len(divisors)


def test_a_lookup_by_an_int_takes_under_100_cycles(reused_device):
    def kernel(table):
        total = 0
        for key in range(len(table)):
            total += table[key * 7]
        return total

    table = {key * 7: key for key in range(400)}
    result, spent = cycles(reused_device, kernel, table)
    assert result == kernel(table) and spent < 100 * len(table)


def test_loops_over_generators_and_a_dicts_items_are_machine_code(reused_device):
    def doubled(count):
        for n in range(count):
            yield 2 * n

    def kernel(table):
        return sum(doubled(len(table))) + sum(key * value for key, value in table.items())

    table = {key: key % 7 for key in range(400)}
    result, spent = cycles(reused_device, kernel, table)
    assert result == kernel(table) and spent < 200 * len(table)
