"""What a column's name says about its values. Names are compared word by word, so `PatientNbr` is `patient nbr`."""

import re

from dagan_core.scoring.parsing.headers import words

_NUMBERED = "(id|ids|no|nr|nbr|num|number|key|ref|code|uid|uuid|guid|hash|identifier)"
_PERSON = (
    "(patient|pat|pt|subject|subj|person|participant|respondent|individual|customer|cust|client|user|member|employee"
    "|student|pupil|child|mother|household|family|account|acct|borrower|policyholder|donor|player|animal|nhs"
    "|medical record|social security)"
)
# What many people share: places, products, and kinds of thing.
_SHARED = (
    "(zip|zipcode|postcode|postal|post|plz|fips|tract|county|city|state|country|region|district|area|location|ward"
    "|clinic|hospital|site|centre|center|facility|department|dept|unit|branch|store|shop|school|station|product|item"
    "|sku|article|model|brand|vendor|supplier|provider|doctor|physician|type|class|category|status|source|disposition"
    "|reason|diagnosis|diag|icd|procedure|drug|occupation|industry|route|flight)"
)
_PERSON_KEY = re.compile(
    rf"(\w+ )*{_PERSON} ?({_NUMBERED}|name)|({_NUMBERED} (of )?)?{_PERSON}"
    rf"|(\w+ )*(mrn|ssn|usubjid|subjid|pid|e ?mail( address)?)|(full ?)?name"
)
_KEY = re.compile(rf"(\w+ )*(id|ids|uuid|guid|mrn|identifier|key)( \w+)*|(\w+ )*(nbr|ref)|{_PERSON} ?{_NUMBERED}")
_SERIAL = re.compile(rf"(\w+ )*(row|record|serial|case|order|invoice|ticket|phone|visit|encounter) ?{_NUMBERED}|no|nr")
_POSITION = re.compile(r"index|idx|row|row (no|nr|num|number|names?)|rownames|unnamed \d+|level \d|index level \d|")
_COUNT = re.compile(r"(n|no|nr|num|number|count|total) .+|.+ (count|total)")
_OF_SHARED = re.compile(rf"(\w+ )*{_SHARED}{_NUMBERED}?( \w+)*")
_SHARED_CODE = re.compile(
    rf"(\w+ )*({_SHARED} ?{_NUMBERED}|id|code|zip|zipcode|postcode|plz|fips|sku|icd)( \d+)?"
    r"|(postal|clinic|hospital|site|ward|store|shop|branch|product|department|station|diagnosis)( \d+)?|diag \d+"
)
_MEASUREMENT = re.compile(
    r"(\w+ )*(age|income|salary|wage|amount|price|cost|value|balance|limit|weight|height|distance|size|score|rate"
    r"|count|total|population|year|month|week|day|days|date|time|timestamp|hour|minutes|seconds|duration|step)( \w+)*"
)


def names_people(name: str) -> bool:
    """As `patient_nbr`, `subject` and `email` do, but not `patient_age` or `num_patient`."""
    return bool(_PERSON_KEY.fullmatch(words(name))) and not _COUNT.fullmatch(words(name))


def names_positions(name: str) -> bool:
    """As `index` and `Unnamed: 0` do: numbers that start again in every file."""
    return bool(_POSITION.fullmatch(words(name)))


def names_a_key(name: str) -> bool:
    """As `id`, `visit_no` and `site_id` do."""
    return bool(_KEY.fullmatch(words(name)) or _SERIAL.fullmatch(words(name))) or names_positions(name)


def names_something_shared(name: str) -> bool:
    """As `ward`, `postcode` and `admission_type_id` do."""
    return bool(_OF_SHARED.fullmatch(words(name)))


def names_codes(name: str) -> bool:
    """As `zip`, `product_no` and `clinic` do, but not `clinic_visits`."""
    return bool(_SHARED_CODE.fullmatch(words(name))) and not _COUNT.fullmatch(words(name))


def names_a_measurement(name: str) -> bool:
    """As `income` and `start_time` do."""
    return bool(_MEASUREMENT.fullmatch(words(name)))


def names_dates(name: str) -> bool:
    """As `admit_date` and `dob` do."""
    return bool(re.search(r"date|\b(dt|day|month|period|time|timestamp|yyyy\w*)\b", words(name))) or names_births(name)


def names_births(name: str) -> bool:
    """As `dob` and `birthdate` do: dates that cannot lie ahead."""
    return bool(re.search(r"birth|\b(dob|born)\b", words(name)))


def names_deadlines(name: str) -> bool:
    """As `expiry` and `maturity_date` do: dates that may lie decades ahead."""
    return bool(re.search(r"\b(expir\w*|matur\w*|due|until|retire\w*)\b", words(name)))
