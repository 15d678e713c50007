"""Options that take several values, as in ``--method co fhmm`` or ``--test *.csv``."""

from typing import Any

from typer.core import TyperCommand


class ListsCommand(TyperCommand):
    """Repeats such an option before each further value, which would else be taken for DATA."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        words: list[str] = []
        option = ""
        for word in args:
            if word.startswith("-"):
                option = word.partition("=")[0]
            elif option and words[-1] != option:
                if option == "--test" or (option == "--method" and _is_method(word)):
                    words.append(option)
                else:
                    option = ""
            words.append(word)
        return super().parse_args(ctx, words)


def _is_method(word: str) -> bool:
    from wattprint.models import METHODS  # slow to import

    return word.lower().strip(",") in METHODS
