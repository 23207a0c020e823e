import asyncio
import sys

import pytest

from gatekeeper._model.deadline import within


def test_tasks_left_behind_have_cleaned_up_by_the_time_of_the_answer():
    done, tasks = [], []

    async def background():
        try:
            await asyncio.sleep(60)
        finally:
            await asyncio.sleep(0.05)
            done.append("cleanup")

    async def answer():
        tasks.append(asyncio.ensure_future(background()))
        await asyncio.sleep(0)
        return True

    assert (within(30, answer), done) == (True, ["cleanup"])


def test_an_exit_in_a_coroutine_reaches_the_caller():
    async def leave():
        sys.exit(3)

    with pytest.raises(SystemExit):
        within(30, leave)
