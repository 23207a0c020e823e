"""A worker that refunds until it is killed, and prints each amount once its call has been let through."""

import os
import sys
from random import Random
from time import sleep

from tests.stores.shop import DAILY, Shop

RACED = DAILY | {"max_total": 1500}

if __name__ == "__main__":
    shop, random = Shop(sys.argv[1], RACED), Random(sys.argv[2])
    while True:
        amount = random.randint(1, 3)
        with shop.guard.session(f"s{random.randrange(5)}", caller={"customer": "ann"}):
            try:
                shop.guard.tool(lambda amount: os.write(1, b"%d\n" % amount), name="refund")(amount)
            except Exception as blocked:
                os.write(1, b"spent\n" if amount == 1 and "'daily'" in str(blocked) else b"")
                sleep(0.02)
