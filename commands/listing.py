"""`list`: what is bundled, and so can be named in a scenario or a command."""

from commands.output import AsJson, Plugins, console, print_json, print_table, use_plugins


def list_bundled(plugins: Plugins = None, as_json: AsJson = False) -> None:
    """List the bundled scenarios, cars, detectors, devices, attacks and studies."""
    from scenarios.catalogue import bundled_things, described_scenarios

    use_plugins(plugins)
    scenarios, things = described_scenarios(), bundled_things()
    if as_json:
        print_json({"scenarios": scenarios, **things})
        return
    print_table("Scenarios", ("name", "question"), scenarios.items())
    console.print()
    print_table(
        "Other names",
        ("kind", "names"),
        ((kind.replace("_", " "), ", ".join(names)) for kind, names in things.items()),
    )
