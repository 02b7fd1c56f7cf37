"""A MkDocs hook that lists each command's options from the command line itself."""

from typer.main import get_command

from edgewise.cli import app


def _row(option):
    names = ", ".join(f"`{name}`" for name in [*option.opts, *option.secondary_opts])
    value = "" if getattr(option, "is_flag", True) else option.metavar or option.type.name.upper()
    shown = getattr(option, "show_default", None)
    default = shown if isinstance(shown, str) else option.default
    return f"| {names} {value} | {option.help} | {'' if default in (None, False) else default} |"


def on_page_markdown(markdown, **_):
    lines = []
    for name, command in get_command(app).commands.items():
        lines += [
            f"## {name}",
            "",
            command.help,
            "",
            "| Option | Meaning | Default |",
            "|---|---|---|",
        ]
        lines += [*map(_row, command.params), ""]
    return markdown.replace("<!-- commands -->", "\n".join(lines))
