"""Merged OpenStreetMap extracts, and light programs that are no plain cycle."""

import pytest

from foundation.errors import InputError
from sim.roads.maps import build_roads
from sim.roads.settings import RoadSettings
from tests.sim.roads.samples import NET, saved

CORNERS = [(50, 8), (50, 8.002), (50.0013, 8.002), (50.0013, 8), (50.0006, 7.999)]


def node(name, corner=None, more="", inner=""):
    lat, lon = CORNERS[(corner or name) - 1]
    return f'<node id="{name}" lat="{lat}" lon="{lon}" {more}>{inner}</node>'


def way(name, nodes, more="", **tags):
    inner = [f'<nd ref="{each}"/>' for each in nodes]
    inner += [f'<tag k="{k}" v="{v}"/>' for k, v in ({"highway": "tertiary"} | tags).items() if v]
    return f'<way id="{name}" {more}>{"".join(inner)}</way>'


NODES = "".join(map(node, range(1, 6)))
NORTH, SOUTH = way(11, "341"), way(10, "123")
V1, V2 = 'version="1"', 'version="2"'


@pytest.fixture
def roads(tmp_path):
    def read(*parts):
        path = saved(tmp_path, f"<osm>{NODES}{''.join(parts)}</osm>", "map.osm")
        layout = build_roads(RoadSettings(file=path)).layout
        found = (
            (road.start, road.end, round(road.length), len(road.lanes)) for road in layout.roads
        )
        return sorted(found), len(layout.lights)

    return read


@pytest.mark.parametrize(
    "parts",
    [
        [SOUTH, NODES, SOUTH, NORTH],
        [way(10, "12"), way(10, "23")],
        [way(10, "23"), SOUTH, way(10, "12")],
        [SOUTH, way(10, "123", highway=None)],
        [way(10, "123", V2), way(10, "153", V1)],
        [way(10, "12", V1, lanes=4), way(10, "123", V2)],
        [SOUTH, way(12, "15", V1), way(12, "", V2 + ' visible="false"')],
        [SOUTH, way(12, "321")],
        [way(12, "234", highway="service"), SOUTH],
        [way(12, "12", oneway="yes"), SOUTH],
        [way(10, "12232")],
        [SOUTH, node(6, 1), node(7, 2), node(8, 3), way(12, "678")],
        [node(2, more=V2), node(2, 5, V1, '<tag k="highway" v="traffic_signals"/>'), SOUTH],
    ],
)
def test_a_street_that_is_in_the_file_twice_is_one_street(roads, parts):
    assert len(roads(SOUTH, NORTH)[0]) == 4
    assert roads(*parts, NORTH) == roads(SOUTH, NORTH)


def test_what_an_overlapping_way_adds_is_kept(roads):
    assert roads(SOUTH, way(12, "235")) == roads(SOUTH, way(12, "35"))
    assert len(roads(way(10, "12", oneway="yes"), way(11, "21", oneway="yes"))[0]) == 2


PROGRAM = NET[NET.index("<tlLogic") : NET.index("</tlLogic>")]


@pytest.fixture
def lights(tmp_path):
    def read(kind, first="", second="", third="", net=NET, **more):
        phases = zip((40, 20, 5), ("rrG", "GGG", "yyy"), (first, second, third), strict=True)
        program = f'<tlLogic id="C" type="{kind}">'
        program += "".join('<phase duration="{}" state="{}" {}/>'.format(*each) for each in phases)
        path = saved(tmp_path, net.replace(PROGRAM, program))
        return build_roads(RoadSettings(file=path, **more)).layout.lights

    return read


@pytest.mark.parametrize(
    ("program", "cause"),
    [
        (["NEMA"], "type NEMA"),
        (["sotl_phase"], "type sotl_phase"),
        (["static", "", "", 'next="1"'], "never returns"),
        (["actuated", 'earlyTarget="NS"'], "conditions"),
        (["actuated", 'next="2"'], "only on demand"),
    ],
)
def test_a_light_that_is_no_cycle_is_refused_with_a_remedy(lights, program, cause):
    with pytest.raises(InputError, match=f":9: light 'C' .*{cause}.*netconvert.*roads.trace"):
        lights(*program)


def test_such_a_light_is_no_obstacle_where_no_driver_obeys_it(lights, tmp_path):
    assert lights("NEMA", net=NET.replace('tl="C"', ""))
    step = '<timestep time="{}"><vehicle id="a" x="{}" y="-1.6" angle="90" speed="9"/></timestep>'
    trace = f"<fcd-export>{step.format(0, 10)}{step.format(1, 19)}</fcd-export>"
    assert lights("NEMA", trace=saved(tmp_path, trace, "fcd.xml"))


def test_lights_keep_their_order_and_their_limits(lights):
    assert lights("off") == []
    assert lights("static", 'next="2"', 'next="0"', 'next="1"')[0].states == ["rrG", "yyy", "GGG"]
    assert lights("static", 'maxDur="30"')[0].durations == [40, 20, 5]
    actuated = lights("actuated", 'maxDur="30" next="2 1"', 'minDur="25"')
    assert actuated[0].durations == [30, 25, 5]
