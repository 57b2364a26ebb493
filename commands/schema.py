"""`schema`: the scenario format, for editors."""

from commands.output import Plugins, print_json, use_plugins


def schema(plugins: Plugins = None) -> None:
    """Print the scenario format as JSON Schema, which gives editors completion."""
    from scenarios.reference import json_schema

    use_plugins(plugins)
    print_json(json_schema())
