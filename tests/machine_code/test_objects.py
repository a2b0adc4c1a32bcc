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
