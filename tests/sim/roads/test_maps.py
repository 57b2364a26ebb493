import gzip

import networkx as nx
import numpy as np
import pytest
import sumolib

from foundation.errors import InputError
from sim.roads.maps import build_roads
from sim.roads.settings import DrivingSettings, RoadSettings
from tests.sim.roads.samples import NET, OSM, saved


def read(path, **more):
    return build_roads(RoadSettings(file=path, **more))


def test_grid_is_a_strongly_connected_graph():
    graph = build_roads(RoadSettings(grid={"columns": 3, "rows": 5})).graph
    assert (len(graph), graph.number_of_edges()) == (15, 2 * (2 * 5 + 3 * 4))
    assert nx.is_strongly_connected(graph)


@pytest.mark.parametrize(
    "settings", [{"grid": {"columns": 2, "rows": 3}}, {"grid": {"lanes": 2}}, {"highway": {}}]
)
def test_maps_that_claim_to_be_connected_are(settings):
    roads = build_roads(RoadSettings(**settings))
    turns = nx.DiGraph((turn.road, turn.to_road) for turn in roads.layout.turns)
    assert list(nx.strongly_connected_components(turns)) == [set(roads.circuits[0])]


def test_default_grid_grows_with_the_vehicles_present_at_once():
    def junctions(count, **driving):
        return len(build_roads(RoadSettings(), [(DrivingSettings(**driving), count)]).graph)

    assert junctions(5) == junctions(1_000, arrive_over=10**13) == 16
    assert junctions(250) == 100


def test_highway_circuit_is_twice_its_length():
    roads = build_roads(RoadSettings(highway={"length": 4_000})).layout.roads
    assert sum(road.length + 8 for road in roads) == pytest.approx(8_000, rel=0.01)


def test_sumo_network_equals_what_sumolib_reads(shared):
    path = shared / "data/roads/lust_nano.net.xml"
    layout, net = read(path).layout, sumolib.net.readNet(str(path))
    assert {road.name for road in layout.roads} == {edge.getID() for edge in net.getEdges()}
    for road in layout.roads:
        for index, lane in enumerate(net.getEdge(road.name).getLanes()):
            assert np.allclose(road.lanes[index], lane.getShape())
            assert road.speed_limits[index] == lane.getSpeed()
    names = [road.name for road in layout.roads]
    ours = {(names[t.road], t.lane, names[t.to_road], t.to_lane, t.signal) for t in layout.turns}
    theirs = {
        (
            edge.getID(),
            link.getFromLane().getIndex(),
            link.getTo().getID(),
            link.getToLane().getIndex(),
            link.getTLLinkIndex(),
        )
        for edge in net.getEdges()
        for lane in edge.getLanes()
        for link in lane.getOutgoing()
    }
    assert theirs <= ours
    for start, _, end, _, _ in ours - theirs:  # only U-turns are added
        assert net.getEdge(start).getFromNode() == net.getEdge(end).getToNode()


def test_dead_ends_turn_round_and_cut_off_roads_are_noted(tmp_path):
    roads = read(saved(tmp_path, NET))
    names = [road.name for road in roads.layout.roads]
    assert "path" not in names
    assert [[names[i] for i in part] for part in roads.circuits] == [["in", "out", "-out", "-in"]]
    assert roads.notes[0].startswith("0.19 km")


def test_gzip_bom_and_crlf_change_nothing(tmp_path):
    packed = tmp_path / "MAP.NET.XML.GZ"
    packed.write_bytes(gzip.compress(NET.replace("\n", "\r\n").encode("utf-8-sig")))
    assert read(packed).layout.turns == read(saved(tmp_path, NET)).layout.turns


def test_gzip_is_known_by_its_content_not_its_name(tmp_path):
    turns, packed = read(saved(tmp_path, NET)).layout.turns, tmp_path / "packed.net.xml"
    assert read(saved(tmp_path, NET, "unpacked.net.xml.gz")).layout.turns == turns
    packed.write_bytes(gzip.compress(NET.encode()))
    assert read(packed).layout.turns == turns
    packed.write_bytes(packed.read_bytes()[:-30])
    with pytest.raises(InputError, match="cut short"):
        read(packed)


def test_osm_tags_and_distances(tmp_path):
    path = saved(tmp_path, OSM, "town.osm")
    roads = read(path)
    assert set(roads.graph.edges()) == {tuple(ends) for ends in ("12", "21", "23", "32", "42")}
    street = roads.graph["1"]["2"]["10#0"]
    assert (street["lanes"], street["speed_limit"]) == (2, pytest.approx(13.41, abs=0.01))
    assert roads.bounds[2] - roads.bounds[0] + 8 == pytest.approx(0.008 * 74_625, abs=0.5)
    assert len(roads.layout.lights) == 1
    assert "5" in read(path, private_roads=True).graph


@pytest.mark.parametrize(
    ("text", "old", "new", "line", "cause"),
    [
        (NET, "</net>", "", 14, "not valid XML"),
        (NET, "net>", "routes>", 1, "not a SUMO network"),
        (NET, 'speed="8"', 'speed="fast"', 6, "speed='fast'"),
        (NET, 'speed="8"', 'speed="0"', 6, "above 0"),
        (NET, "200,-7 200,-100", "200,-7", 6, "two or more points"),
        (NET, "200,-7 200,-100", "200,-7 nan,0", 6, "two or more points"),
        (NET, ' from="X"', "", 8, "has no 'from'"),
        (NET, 'id="stray"', 'id="in"', 8, "defined twice"),
        (NET, 'state="GGG"', 'state="GG"', 9, "3 of the letters"),
        (NET, 'to="spur"', 'to="spurr"', 11, "'spurr'"),
        (NET, 'toLane="0" tl="C" linkIndex="1"', 'toLane="2"', 11, "no lane 2"),
        (NET, 'linkIndex="2"', 'linkIndex="3"', 12, "no signal 3"),
        (OSM, 'lat="48.003"', 'lat="148"', 5, "not a place on Earth"),
        (OSM, "highway", "railway", None, "no roads that cars may use"),
    ],
)
def test_bad_maps_name_file_line_and_cause(tmp_path, text, old, new, line, cause):
    path = saved(tmp_path, text.replace(old, new))
    with pytest.raises(InputError, match=cause) as error:
        read(path)
    assert (error.value.file, error.value.line) == (path, line)


def test_distance_from_road_is_exact_on_a_circle():
    roads = build_roads(RoadSettings(ring={"length": 400, "lanes": 2}))
    xy = np.random.default_rng(0).uniform(-150, 200, (200, 2))
    radius = 400 / (2 * np.pi)
    from_centre = np.hypot(xy[:, 0], xy[:, 1] - radius)
    exact = np.minimum(*(np.abs(from_centre - radius - offset) for offset in (-1.6, 1.6)))
    assert roads.distance_from_road(xy) == pytest.approx(exact, abs=0.3)
