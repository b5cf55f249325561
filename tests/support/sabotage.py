"""Run as a script: the command, but a signal hits it at one step. Arguments: SIGNAL STEP ..."""

import os
import signal
import sys

from crowdmatch.cli import main
from crowdmatch.progress import listening
from crowdmatch.store import publishing

name, fatal_step = sys.argv.pop(1), sys.argv.pop(1)


def strike(*_):
    os.kill(os.getpid(), signal.Signals[name])


def strike_at_step(news):
    if (news.step == fatal_step and news.seconds is None) or fatal_step in (news.detail or ""):
        strike()


if fatal_step == "the second swap":
    real_publish = publishing.publish

    def publish(*arguments):
        publishing.point_latest = strike
        real_publish(*arguments)

    publishing.publish = publish

with listening(strike_at_step):
    main()
