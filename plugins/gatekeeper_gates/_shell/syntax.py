"""How the simple commands nest, from tree-sitter's parse of their outline."""

from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias

from gatekeeper_gates._shell.quoting import Effort
from gatekeeper_gates._shell.scanner import Simple, Token

if TYPE_CHECKING:
    from tree_sitter import Language, Node


class CommandGroup(NamedTuple):
    kind: Literal["block", "subshell", "pipeline", "function"]
    items: "list[Item]"
    extra: Simple | None = None
    """The redirects that follow it, or a function's name."""


Item: TypeAlias = Simple | CommandGroup | None
"""None stands between commands where the second runs even if the first failed."""

_COMPOUNDS = ("subshell", "compound_statement", "if_statement", "for_statement", "while_statement", "case_statement")
_SPELLING = {"x)": ")", "|&": "|", "]]": ""}


@cache
def _bash() -> "Language":
    import tree_sitter_bash
    from tree_sitter import Language

    return Language(tree_sitter_bash.language())


def parse(tokens: list[Token], effort: Effort) -> list[Item]:
    """After a syntax error the commands are still returned, in a flat list: a shell runs those before it."""
    chain = plain_chain(tokens)
    return parse_nested(tokens, effort) if chain is None else chain


def plain_chain(tokens: list[Token]) -> list[Item] | None:
    """Commands with only operators between them. Most lines are such, and a hook is spared loading the parser."""
    if len(tokens) == 1 and isinstance(tokens[0], Simple):
        return [tokens[0]]
    is_plain = all(isinstance(token, Simple) for token in tokens[::2]) and all(
        token in ("|", "&&", "||", ";") for token in tokens[1::2]
    )
    return _chained(tokens) if is_plain and not (tokens and tokens[-1] in ("|", "&&", "||")) else None


def _chained(parts: Sequence[Simple | CommandGroup | str]) -> list[Item]:
    """Gather pipelines. The tree's own cannot be used: it puts the `&& d` of `a | b | c && d` inside one."""
    items: list[Item] = []
    stages: list[Item] = []
    for part in (*parts, "&&"):
        if not isinstance(part, str):
            stages.append(part)
        elif part != "|":
            items += [CommandGroup("pipeline", stages)] if len(stages) > 1 else stages
            items += [] if part in ("&&", "then", "{", "(") else [None]
            stages = []
    return items


def parse_nested(tokens: list[Token], effort: Effort) -> list[Item]:
    from tree_sitter import Parser

    outline = _Outline(tokens, effort)
    root = Parser(_bash()).parse(outline.text).root_node
    if not root.has_error:
        items = outline.items(root)
        if not outline.commands and not outline.trailers:
            return items
    effort.doubts.append("a syntax error")
    return [item for token in tokens if isinstance(token, Simple) for item in (token, None)]


class _Outline:
    def __init__(self, tokens: list[Token], effort: Effort) -> None:
        self._effort = effort
        self.commands: dict[int, Simple] = {}
        """By where each starts in the outline. They are removed as they are found in the tree."""
        self.trailers: dict[int, Simple] = {}
        """The redirects of compound commands, by where the compound ends."""
        self.text = bytearray()
        previous: Token = ""
        for position, token in enumerate(tokens):
            if isinstance(token, str):
                self.text += _SPELLING.get(token, token).encode() + b" "
            elif token.words or token.assignments or not token.redirects or not _is_closer(previous):
                self.commands[len(self.text)] = token
                self.text += b"c "
            elif isinstance(tested := tokens[position - 2] if previous == "]]" else previous, Simple):
                tested.redirects += token.redirects
                tested.substitutions += token.substitutions
            else:
                self.trailers[len(self.text) - 1] = token
            previous = token

    def items(self, parent: "Node") -> list[Item]:
        items: list[Simple | CommandGroup | str] = []
        # Long chains make deep trees, so only real nesting recurses.
        waiting = parent.children[::-1]
        while waiting:
            node = waiting.pop()
            kind = node.type
            if kind in ("command", "word", "extglob_pattern"):
                if (command := self.commands.pop(node.start_byte, None)) is not None:
                    items.append(command)
            elif kind in _COMPOUNDS or kind == "function_definition":
                with self._effort:
                    items.append(self._group(node))
            elif node.child_count:
                waiting += node.children[::-1]
            else:
                items.append(kind)
        return _chained(items)

    def _group(self, node: "Node") -> CommandGroup:
        if node.type == "function_definition":
            name = self.commands.pop(node.start_byte, None)
            return CommandGroup("function", self.items(node), name)
        kind: Literal["subshell", "block"] = "subshell" if node.type == "subshell" else "block"
        return CommandGroup(kind, self.items(node), self.trailers.pop(node.end_byte, None))


def _is_closer(token: Token) -> bool:
    return isinstance(token, Simple) or token in ("fi", "done", "}", "esac", ")", "]]")
