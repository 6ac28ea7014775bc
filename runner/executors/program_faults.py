"""Tell from an agent program's error which kind of failure it is. Several programs say so only in words."""

from __future__ import annotations

import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from ..options import UNIT_SECONDS
from .attempts import AgentCrashed, AgentFault, AgentMissing, KeyRefused, ProviderDown, RateLimited

# A bare number counts only at the start of a line, as a stack trace is full of others.
_STATUS = re.compile(r"""(?im)(?:^|(?:status|status_?code|code|API Error|HTTP)[\\"':= (]{1,6})([45]\d\d)\b(?![.:]\d)""")
_STACK_FRAME = re.compile(r"(?m)^[ \t]+(at |File ).*")
_BY_STATUS: dict[int, type[AgentFault]] = {
    401: KeyRefused,
    402: RateLimited,
    403: KeyRefused,
    404: AgentMissing,
    408: ProviderDown,
    429: RateLimited,
}
_BY_WORDS: dict[type[AgentFault], str] = {
    RateLimited: (
        r"rate.?limit|usage limit|hit your (\w+ )?limit|(?<!disk )quota|too many requests|resource.exhausted"
        r"|credit balance"
    ),
    KeyRefused: (
        r"not (logged|signed) in|\b(log|sign) ?in\b|authenticat|unauthorized|auth method|api.key|no models? available"
    ),
    ProviderDown: (
        r"overloaded|high demand|service unavailable|bad gateway|internal server error|fetch failed|unable to connect"
        r"|cannot connect|connection ?(error|refused|reset|failed)|error sending request|stream disconnected"
        r"|request timed out|ECONN(REFUSED|RESET)|ENOTFOUND|EAI_AGAIN|ETIMEDOUT|ENETUNREACH"
    ),
}
_AMOUNT = r"(\d{1,7}(?:\.\d+)?) ?(ms|[smhd])[a-z]*"
_DELAY = re.compile(rf"(?i)(?:again|retry|resets?) (?:in|after) ~?((?:{_AMOUNT}[ ,]*)+)")
_CLOCK_TIME = re.compile(r"(?i)(?:again at|resets?(?: at)?) (1[0-2]|[1-9])(?::([0-5]\d))? ?([ap])m(?: \(([\w/+-]+)\))?")


def kind_of_fault(error: str, status: int | None) -> type[AgentFault]:
    error = _STACK_FRAME.sub("", error)
    if not status and (found := _STATUS.search(error)):
        status = int(found[1])
    if status in _BY_STATUS:
        return _BY_STATUS[status]
    if status and 500 <= status < 600:
        return ProviderDown
    return next((kind for kind, words in _BY_WORDS.items() if re.search(words, error, re.IGNORECASE)), AgentCrashed)


def reset_time(error: str, now: datetime) -> datetime | None:
    """Return when a rate limit ends, if the error gives a delay, a time of day, or Unix time after a bar."""
    error = re.sub(r"retry-after-ms=(\d+)", r"retry after \1ms", error)
    if delay := _DELAY.search(error):
        amounts = re.findall(_AMOUNT, delay[1].lower())[:4]
        seconds = sum(float(amount) * UNIT_SECONDS[unit] for amount, unit in amounts)
        return now + timedelta(seconds=min(seconds, 366 * 86400))
    if epoch := re.search(r"\|(\d{10})\b", error):
        return datetime.fromtimestamp(int(epoch[1]), UTC)
    if clock := _CLOCK_TIME.search(error):
        hour, minute, half, zone = clock.groups()
        try:
            local = now.astimezone(ZoneInfo(zone) if zone else None)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            return None
        hour = int(hour) % 12 + (12 if half.lower() == "p" else 0)
        moment = local.replace(hour=hour, minute=int(minute or 0), second=0, microsecond=0)
        # The time is rounded, so one that has only just passed is not tomorrow's.
        return moment if moment > now - timedelta(minutes=5) else moment + timedelta(days=1)
    return None
