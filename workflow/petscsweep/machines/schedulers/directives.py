"""The lines at the top of a script that tell a batch system what the job needs."""

import re
import shlex
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import ClassVar

from petscsweep.machines.flags import Flag, Spelling, submit_flags
from petscsweep.machines.schedulers.base import Allocation, Scheduler
from petscsweep.machines.site import Queue, Site


class DirectiveWriter(Scheduler, ABC):
    directive: ClassVar[str]
    spelling: ClassVar[Spelling]
    account_flag: ClassVar[str]
    queue_flag: ClassVar[str]
    output_flag: ClassVar[str]
    time_flag: ClassVar[str]
    name_flag: ClassVar[str]  # carries the queue name, by which the job is known
    refused_flags: ClassVar[dict[str, str]] = {}  # by meaning, with the reason
    special_in_path: ClassVar[re.Pattern[str]]  # what it would not take as it stands in an output file's name

    @classmethod
    @abstractmethod
    def flags(cls, site: Site, job: Allocation) -> list[Flag]:
        """All but the account, the queue and the output."""

    @classmethod
    def refusal(cls, submit_args: tuple[str, ...]) -> str | None:
        reasons = (
            (flag, cls.refused_flags.get(cls.spelling.read(flag)[0] or "")) for flag in cls.own_flags(submit_args)
        )
        return next((f"{' '.join(flag)} {reason}" for flag, reason in reasons if reason), None)

    @classmethod
    def own_flags(cls, words: Iterable[str]) -> list[Flag]:
        return submit_flags(words)

    @classmethod
    def fixed_wall_time(cls, submit_args: tuple[str, ...]) -> int | None:
        text = cls.spelling.value_of(cls.time_flag, cls.own_flags(submit_args))
        return cls.read_time(text) if text else None

    @staticmethod
    @abstractmethod
    def read_time(text: str) -> int | None: ...

    @classmethod
    def all_flags(cls, site: Site, job: Allocation, output: str) -> list[Flag]:
        """The weakest first: the built-in ones, the site's, and the study's."""
        built_in = [*cls.flags(site, job), _flag(cls.output_flag, output)]
        own = cls.own_flags([*(site.mps_args if job.mps else ()), *site.submit_args])
        queue = submit_flags(site.queues.get(job.queue or "", Queue()).submit_args)
        if job.queue and not queue:
            queue = [_flag(site.queue_flag or cls.queue_flag, job.queue)]
        flags = [*own, *queue] if job.is_queue_chosen else [*queue, *own]
        if job.account:
            flags.append(_flag(site.account_flag or cls.account_flag, job.account))
        return cls.combined(cls.spelling.merged(built_in, flags))

    @classmethod
    def directives(cls, site: Site, job: Allocation) -> list[str]:
        output = str(job.output)
        is_plain = output.isprintable() and not cls.special_in_path.search(output)
        flags = cls.all_flags(site, job, output if is_plain else "/dev/null")
        if not any(job.queue_name in flag[-1] for flag in flags):  # the site has named the job
            next(flag for flag in flags if cls.spelling.read(flag)[0] == cls.name_flag)[-1] += f".{job.queue_name}"
        lines = [" ".join([cls.directive, *map(cls._word, flag)]) for flag in flags]
        return lines if is_plain else [*lines, f"exec >>{shlex.quote(output)} 2>&1"]

    @classmethod
    def combined(cls, flags: list[Flag]) -> list[Flag]:
        return flags

    @staticmethod
    def quoted(text: str) -> str:
        return '"' + re.sub(r'["\\]', r"\\\g<0>", text) + '"'

    @classmethod
    def _word(cls, word: str) -> str:
        if shlex.quote(word) == word:
            return word
        option, equals, value = word.partition("=") if word.startswith("--") and "=" in word else ("", "", word)
        return option + equals + cls.quoted(value)


def _flag(name: str, value: str) -> Flag:
    return [f"{name}={value}"] if name.startswith("--") else [name, value]
