"""A sieve as a pipeline. Each core keeps the first number that reaches it, and passes on what that does not divide."""

from epy import coreid, numcores, offload, recv, send

LIMIT = 1_000  # the 14 filters hold the primes up to 43, which is enough below 47 ** 2
END = None


def source(limit):
    for number in range(2, limit):
        send(number, 1)
    send(END, 1)


def sieve(before, after):
    kept = []
    while True:
        number = recv(before)
        if number is END:
            send(END, after)
            return kept
        if not kept:
            kept.append(number)
        elif number % kept[0]:
            send(number, after)


def sink(before):
    kept = []
    while True:
        number = recv(before)
        if number is END:
            return kept
        kept.append(number)


@offload
def stage(limit):
    me = coreid()
    if me == 0:
        source(limit)
        return []
    return sieve(me - 1, me + 1) if me < numcores() - 1 else sink(me - 1)


def primes_below(limit):
    return [prime for kept in stage(limit) for prime in kept]


if __name__ == "__main__":
    primes = primes_below(LIMIT)
    for start in range(0, len(primes), 14):
        print("".join(f"{prime:5}" for prime in primes[start : start + 14]))
    print(f"{len(primes)} primes below {LIMIT:,}. Cores 1 to 14 each sieved with one of the first row.")
