import bandcast
from suite.case import ONE_SIZE, Case

CASES = [
    Case("map", "{city_csv} -o map.nc", "maps.map_script"),
    Case("maps.read", lambda city_csv: bandcast.maps.read(city_csv), "tables.readings"),
    Case(
        "maps.fit", lambda city: bandcast.maps.fit(city).query(city), "maps.query", variant="sensors to a map"
    ),
    Case(
        "maps.fit",
        lambda drive: bandcast.maps.fit(drive).query(drive),
        "maps.survey",
        variant="drive test to a map",
    ),
    Case("maps.Model.predict", lambda mapper, city, queries: mapper.predict(city, queries), "maps.predict"),
    Case("maps.Model.query", lambda mapper, city: mapper.query(city), "maps.query"),
    Case("maps.Model.save", lambda mapper: mapper.save("m"), "limits.write_mapper", sizes=ONE_SIZE),
    Case(
        "maps.leave_one_out",
        lambda mapper, city: bandcast.maps.leave_one_out(mapper, city),
        "maps.leave_one_out",
    ),
    Case("maps.export", lambda answers: bandcast.maps.export(answers, "map.geojson"), "tables.geojson"),
    Case("recommend_at", lambda city: bandcast.recommend_at(city, 52, 5, 200e3), "from_maps.recommend_at"),
]
