"""An audit in plain words."""

from textwrap import fill
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bandcast.hops.auditing.assessment import Audit

_NO_PROOF = (
    "Finding no pattern is not proof of security: a listener with another method, more hops "
    "or knowledge of the generator may do better."
)


def of(audit: "Audit") -> str:
    if audit.channels_used == 1:
        return "Predictable: the sequence never leaves its one channel."
    if audit.hops_needed:
        return (
            f"Predictable: after about {audit.hops_needed:,} hops, a listener is close to naming "
            f"{audit.hits:.1%} of the next ones, where chance gives {audit.chance:.1%}."
        )
    if audit.period:
        return f"Predictable: the sequence repeats after {audit.period:,} slots."
    uneven = f", but the channels are used unevenly: naming the most used hits {audit.commonest:.1%}"
    return f"No pattern was found in the order of the hops{uneven * (not audit.uniform)}. {_NO_PROOF}"


def report(audit: "Audit") -> str:
    use = f"{'even' if audit.uniform else 'uneven'}: from {audit.least_share:.1%} to {audit.most_share:.1%}"
    facts = {
        "hops": f"{audit.hops:,} on {audit.channels_used:,} of {audit.channels:,} channels; "
        f"{audit.guesses:,} held out and guessed",
        "best hit rate": f"{audit.hits:.1%} by {audit.best} "
        f"(95% interval {audit.hits_low:.1%} to {audit.hits_high:.1%})",
        "by chance": f"{audit.chance:.1%}",
        "most used channel": f"{audit.commonest:.1%}",
        "better than that?": f"{'yes' if audit.hops_needed else 'no'} ({_p(audit.p_value)})",
        "min-entropy": f"{audit.min_entropy_bits:.2f} bits a hop, perhaps as few as "
        f"{audit.min_entropy_low_bits:.2f}, of {audit.most_entropy_bits:.2f} possible",
        "channel use": f"{use} ({_p(audit.uniformity_p)})",
        "period": f"{audit.period:,} slots" if audit.period else "none found",
        "a listener needs": _needs(audit),
    }
    tried = ", ".join(f"{name} {hits:.1%}" for name, hits in audit.predictors.items())
    notes = f"Tried: {tried}. The interval and the p-value allow for having tried many."
    rows = [f"{name:19}{fact}" for name, fact in facts.items()]
    return "\n\n".join([fill(of(audit), 100), "\n".join(rows), fill(notes, 100)])


def _needs(audit: "Audit") -> str:
    if audit.hops_needed:
        return f"about {audit.hops_needed:,} hops"
    if audit.period:
        return "one hop" if audit.period == 1 else "the hops of a little over one period"
    return "unknown: these were not enough"


def _p(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {value:.2g}"
