import bandcast
from suite.case import ONE_SIZE, Case

CASES = [
    Case("recommend", "{scan_csv} --bandwidth 200k", "choices.recommend_script"),
    Case("blocklist", "{scan_csv} --plan {plan_csv}", "choices.blocklist_script"),
    Case("mics", "{trace_csv} --count 8", "sensing.microphones_script"),
    Case("sense", "{scan_csv} --bandwidth 200k", "sensing.sense_script"),
    Case("replay", "{scan_csv} --bandwidth 200k --budget 25%", "sensing.replay_script"),
    Case("plan", "{plan_csv}", "tables.plan_script", sizes=ONE_SIZE),
    Case("recommend", lambda log: bandcast.recommend(log, 200e3), "choices.recommend"),
    Case("blocklist", lambda log, plan_csv: bandcast.blocklist(log, plan_csv), "choices.blocklist"),
    Case("outlook", lambda log, plan_csv: bandcast.outlook(log, plan_csv), "choices.outlook"),
    Case("microphones", lambda trace_csv: bandcast.microphones(trace_csv, 8), "sensing.microphones"),
    Case("sense", lambda log: bandcast.sense(log, bandwidth_hz=200e3), "sensing.sense"),
    Case("replay", lambda log: bandcast.replay(log, "25%", bandwidth_hz=200e3), "sensing.replay"),
    Case("plan", lambda plan_csv: bandcast.plan(plan_csv), "tables.plan", sizes=ONE_SIZE),
    Case(
        "recording_command",
        lambda plan_csv: bandcast.recording_command(plan_csv),
        "tables.plan",
        sizes=ONE_SIZE,
    ),
]
