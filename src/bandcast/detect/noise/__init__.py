"""The noise floor of a log, its drift, and the law of the noise about it."""
