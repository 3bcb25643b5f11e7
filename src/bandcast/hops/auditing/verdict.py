"""An audit in plain words."""

from textwrap import fill
from typing import TYPE_CHECKING

from bandcast.units import format_s

if TYPE_CHECKING:
    from bandcast.hops.auditing.result import Audit

_ADVISED_HOPS = 1000
_FEW_MISSED = 0.03
_WIDTH = 100
_CAUSES = {
    "periodic": "The channel depends on the place of its slot in a cycle.",
    "markov": "Each channel depends on those before it.",
    "recency": "A channel that was used lately, or in this round, is less likely to come next.",
    "recurrence": "The channels come from a shift register or another linear generator.",
    "truncated": "The channels come from a congruential generator.",
    "textbook": "The channels come from a well-known generator, such as C's rand().",
    "parity": "One bit of the channel number follows a linear rule, as a shift register's does.",
    "quantised": "The channels follow a chaotic map.",
}


def of(audit: "Audit") -> str:
    if audit.channels_used == 1:
        return "Predictable: the sequence never leaves its one channel."
    if audit.predictable:
        return f"Predictable: {_gain(audit)}. {_cause(audit)}".strip()
    if not audit.conclusive:
        if _missed_share(audit) > _FEW_MISSED:
            return (
                f"Inconclusive: no pattern was found, but nothing was heard in {_missed_share(audit):.0%} "
                "of the slots, and such gaps hide most generators."
            )
        return f"Inconclusive: no pattern was found, but {audit.hops:,} hops are too few for some to show."
    uneven = f", but the channels are used unevenly: naming the most used hits {audit.commonest:.1%}"
    return (
        f"No pattern was found in the order of the hops{uneven * (not audit.uniform)}. That is not proof of "
        "security: a listener with another method, more hops or knowledge of the generator may do better."
    )


def advice(audit: "Audit") -> str:
    if audit.predictable:
        return (
            "If the hops must not be guessed, draw each from a keyed cipher, such as AES or ChaCha20 of a "
            "slot counter that never repeats."
        )
    if audit.conclusive:
        return (
            "Check in the radio's design that each hop comes from a keyed cipher. A table of over "
            f"{audit.hops + audit.missed:,} slots would not have shown here."
        )
    if _missed_share(audit) > _FEW_MISSED:
        return (
            "Record the whole hopping band, nearer to the radio and for longer, or audit the radio's own "
            "log. If it hops once for each packet and not for each slot, give --slot 0."
        )
    return f"{longer(max(_ADVISED_HOPS, 2 * audit.hops), audit.slot_s).capitalize()}, and audit again."


def longer(hops: int, slot_s: float | None) -> str:
    return f"record {hops:,} hops or more" + (f", which takes {format_s(hops * slot_s)}" if slot_s else "")


def report(audit: "Audit") -> str:
    pace = f", in slots of {format_s(audit.slot_s)}" if audit.slot_s else ""
    use = f"{'even' if audit.uniform else 'uneven'}: from {audit.least_share:.1%} to {audit.most_share:.1%}"
    beaten = "better than" if audit.hops_needed else "no better than"
    facts = {
        "heard": f"{audit.hops:,} hops on {audit.channels_used:,} of {audit.channels:,} channels{pace}"
        + f"; {audit.missed:,} missed" * bool(audit.missed),
        "channel use": f"{use} ({_p(audit.uniformity_p)})",
        "period": f"{audit.period:,} slots" if audit.period else "none found",
        "best guesses": f"{audit.hits:.1%} right in {audit.guesses:,} tries, by {audit.best} "
        f"(95% interval {audit.hits_low:.1%} to {audit.hits_high:.1%})",
        "against luck": f"{beaten} naming the most used channel, which hits {audit.commonest:.1%} "
        f"({_p(audit.hits_p)})",
        "min-entropy": f"{audit.min_entropy_bits:.2f} of {audit.most_entropy_bits:.2f} bits a hop, "
        f"perhaps as few as {audit.min_entropy_low_bits:.2f}"
        + "; random hops fall short too"
        * (audit.uniform and not audit.predictable),
        "tried": ", ".join(audit.predictors),
    }
    rows = [
        fill(fact, _WIDTH, initial_indent=f"{name:14}", subsequent_indent=" " * 14, break_on_hyphens=False)
        for name, fact in facts.items()
    ]
    return "\n\n".join([fill(of(audit), _WIDTH), fill(f"Next: {advice(audit)}", _WIDTH), "\n".join(rows)])


def _gain(audit: "Audit") -> str:
    if audit.hops_needed:
        return (
            f"after about {audit.hops_needed:,} hops, a listener can name {audit.hits:.1%} of the next ones, "
            f"where chance gives {audit.chance:.1%}"
        )
    if audit.period:
        return f"the sequence repeats after {audit.period:,} slots"
    return (
        f"each hop gives away {audit.leak_bits:.2f} bits, which is like ruling out "
        f"{1 - 2**-audit.leak_bits:.0%} of the channels"
    )


def _cause(audit: "Audit") -> str:
    if audit.period:
        return f"The sequence repeats after {audit.period:,} slots." if audit.hops_needed else ""
    return _CAUSES.get(str(audit.found_by), _CAUSES["markov"])


def _missed_share(audit: "Audit") -> float:
    return audit.missed / (audit.hops + audit.missed)


def _p(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {value:.2g}"
