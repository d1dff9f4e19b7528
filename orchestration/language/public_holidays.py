"""The holidays of countries, regions and markets. The `holidays` library is imported only when it is needed."""

from datetime import date
from functools import cache, lru_cache

from .faults import Unknown

_ADVICE = "write a country's code such as DE, a region such as DE-HE, or a market such as XECB"


def find_region(written: str) -> str:
    """Returns the code in its proper letter case. Raises ValueError if the library does not know it."""
    country, dash, _ = written.strip().upper().partition("-")
    if country not in _subdivisions():
        raise Unknown("country or market", written, _subdivisions(), advice=_ADVICE)
    if not dash:
        return country
    regions = {f"{country}-{each}".upper(): f"{country}-{each}" for each in _subdivisions()[country]}
    if region := regions.get(written.strip().upper()):
        return region
    known = f"its regions are {', '.join(_subdivisions()[country])}" if regions else "it has no regions"
    raise ValueError(f"{Unknown('region', written)} of {country}; {known}")


@lru_cache(maxsize=4096)
def holidays_of(region: str, year: int) -> dict[date, str]:
    """Returns each holiday with its name."""
    import holidays
    from holidays.registry import EntityLoader

    code, _, subdivision = region.partition("-")
    is_market = code in EntityLoader.get_financial_codes()
    find = holidays.financial_holidays if is_market else holidays.country_holidays
    return dict(find(code, subdiv=subdivision or None, years=year, language="en_US"))


@cache
def _subdivisions() -> dict[str, list[str]]:
    import holidays

    return holidays.list_supported_countries() | holidays.list_supported_financial()
