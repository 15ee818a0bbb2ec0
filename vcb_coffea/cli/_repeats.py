"""Of an option that is given twice, click keeps the last value and drops the first silently."""

import copy

import click


def refuse_conflicting_repeats(ctx: click.Context, arguments: list[str]) -> None:
    """Parse once with every option made repeatable, and compare what each has collected."""
    repeatable, single_valued = [], []
    for parameter in map(copy.copy, ctx.command.params):
        if isinstance(parameter, click.Option):
            repeatable.append(parameter)
            if not (parameter.multiple or parameter.count):
                parameter.multiple = True
                single_valued.append(parameter)
    parser = click.Command(ctx.info_name, params=[*repeatable]).make_parser(ctx)
    given, _, _ = parser.parse_args(list(arguments))
    for option in single_valued:
        typed = given.get(option.name or "", [])
        if len(typed) > 1:
            # Converted, so that 1e3 and 1000 are one value.
            first, *others = option.type_cast_value(ctx, typed)
            if any(value != first for value in others):
                values = " and ".join(f"'{value}'" for value in dict.fromkeys(typed))
                name = max(option.opts, key=len)
                raise click.UsageError(f"{name} takes one value, but was given {values}", ctx)
