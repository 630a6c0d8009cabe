"""Left only for `Experiment.fingerprints`, which nothing reads."""


def fingerprint(function: object) -> str:
    return ""
