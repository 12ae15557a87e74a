"""A simulated year of a desk, checked after every step: `tests/dev python benchmarks/year.py --seed 1`."""

import argparse
import hashlib
import itertools
import os
import sys
import time
import traceback
from contextlib import nullcontext
from datetime import UTC, datetime, timedelta
from pathlib import Path

from common import workshop

from rig import memory_mirror
from sim.moves import MISHAPS, MOVES, START, Simulation
from sim.plants import PLANTS

# Just before the job that runs at 01:30 meets each change of London's clocks.
CLOCK_CHANGES = [datetime(2027, 3, 28, 0, 20, tzinfo=UTC), datetime(2027, 10, 31, 0, 20, tzinfo=UTC)]
SETTLES_EVERY = timedelta(days=30)


def live(sim, days):
    """Busy spells, with gaps of hours or days in which every tick is dropped."""
    world, chance = sim.world, sim.world.chance
    end, settled, changes = START + timedelta(days), START, list(CLOCK_CHANGES)
    world.faults.share_of_actions_refused = 0.2
    world.tick()  # A desk knows nothing of the time before its first tick.
    while world.now < end:
        for move in chance.choices(list(MOVES), list(MOVES.values()), k=chance.choice([1, 1, 2, 3, 10])):
            getattr(sim, move)()
            sim.pause()
        if world.now - settled > SETTLES_EVERY:
            sim.settle()
            settled = world.now
        gap = timedelta(days=chance.choice([0.5, 2, 5, 9, 13]))
        if changes and world.now + gap + timedelta(days=5) > changes[0]:
            world.wait(max(timedelta(), changes.pop(0) - world.now))
            for _ in range(4):
                sim.tick()
                world.wait(timedelta(minutes=25))
        else:
            world.wait(gap)
            sim.reach_a_slot()
            sim.tick()
    sim.settle()


def a_message(sim):
    """Send a message, and return the whims with which the agent is to meet it."""
    sim.owner.write(plain=True)
    return {"act", "remember", "edit", "ramble"}


def news(sim):
    """Give the coworker an item, and return the whims with which the agent is to meet it."""
    sim.owner.file_item()
    return {"hand off", "ask", "remind", "noop"}


OCCASIONS = {"message": a_message, "news": news}


def sweep(folder, seed, kind, occasion):
    """One busy tick, again and again on a new desk, with the mishap at its first write, its second, and so on."""
    digests = hashlib.sha256()
    for write in itertools.count(1):
        (place := folder / str(write)).mkdir()
        with Simulation(place, seed * 1000 + write) as sim, sim.telling():
            with sim.whims(occasion(sim)):
                if sim.world.tick(mishaps=[sim.mishap(kind, write)]).mishaps:
                    break
                sim.owner.act("answer")
                sim.settle()
            digests.update(sim.world.digest().encode())
            print(f"{write:>3} {next(iter(sim.world.faults.hits))[1]}", flush=True)
    print(f"The digest of the stories is {digests.hexdigest()[:16]}.")
    print(f'All held with "{kind}" at each of {write - 1} writes.')


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--days", type=int, default=365)
    parser.add_argument("--plant", choices=PLANTS, help="Take a safeguard out. The run must then fail.")
    parser.add_argument(
        "--sweep", choices=MISHAPS, help="In place of a year, have this befall one tick at every write."
    )
    parser.add_argument("--occasion", choices=OCCASIONS, default="message", help="What wakes the tick of a sweep.")
    parser.add_argument("--git", action="store_true", help="Fetch and push with the git program, which is slower.")
    parser.add_argument("--story", type=Path, help="Write all that happened to this file, to compare two runs.")
    asked, began, broken = parser.parse_args(), time.monotonic(), False
    with workshop() as folder, nullcontext() if asked.git else memory_mirror.in_use():
        (folder / ".gitconfig").write_text("[core]\nfsync = none\n[maintenance]\nauto = false\n")
        if asked.sweep:
            return sweep(folder, asked.seed, asked.sweep, OCCASIONS[asked.occasion])
        sim = Simulation(folder, asked.seed)
        try:
            with sim, sim.telling():
                if asked.plant:
                    PLANTS[asked.plant](sim.world.patch)
                live(sim, asked.days)
        except AssertionError:
            traceback.print_exc()
            broken = True
    for name, number in sim.tally().items():
        print(f"{number:>7} {name}")
    if asked.story:
        asked.story.write_text("\n".join(sim.world.story) + "\n")
    print(f"The digest of the story is {sim.world.digest()}.")
    used = f"{sum(os.times()[:4]):.0f} s of CPU, {time.monotonic() - began:.0f} s in all"
    verdict = "an invariant BROKE on" if broken else "all held until"
    print(f"Seed {asked.seed}: {verdict} {sim.world.now:%d %b %Y} ({used}).")
    return broken


if __name__ == "__main__":
    sys.exit(main())
