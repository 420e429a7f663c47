"""What a column's name says about it, and how users refer to columns."""

import difflib
import fnmatch
import re
import unicodedata
from collections.abc import Iterable
from itertools import takewhile

from fuzzyswarm.tables.limits import TableError
from fuzzyswarm.words import listed

_THING = (
    "row|obs|observation|record|case|sample|subject|patient|participant|respondent|student|"
    "customer|client|user|employee|account|item|product|order|gene|probe|protein|cell|serial"
)
# Postcodes and telephone numbers that their values alone cannot tell from amounts.
_ADDRESS = (
    "(.* )?((zip|post|postal) ?code|zip|plz|postleitzahl|cep|c[oó]digo postal|code postal|邮编|"
    "(tele)?phone (no|number)|telefon(nummer)?|tel[eé]fono|t[eé]l[eé]phone|电话)"
)
_ID = re.compile(
    rf"(.* )?(id|ids|identifier|uuid|barcode|entrez)|{_ADDRESS}|id .*|({_THING})id|"
    rf"({_THING}) ?(no|nr|num|number|code|#)|unnamed 0|index level 0|编号|序号|学号"
)
_MAYBE_ID = re.compile(rf"{_THING}|index|idx|no|nr|s no|sl no|#|key|code|name|rownames")
_ROW_NAMES = re.compile(r"(.* )?(names?|symbol)|genes|orf|time|country|state|region|city|date|year")
_LABEL = re.compile(r"((true|class|cluster|target) )?(labels?|class|classes|species|target)( id)?")
_MAYBE_LABEL = re.compile(
    r"(cluster|group|category|type|variety|cultivar|diagnosis|outcome|truth|ground truth)( id)?|"
    # "Class" in other widely used languages
    r"klasse|klass|klasa|classe|clase|kelas|sınıf|класс|类别|類別|标签|クラス|클래스"
)
_DATE = re.compile(r"(.* )?(date|datetime|timestamp)|date of .*")


def _words(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+|#", spaced.lower()))


def is_id_name(name: str) -> bool:
    """Whether the name marks an id, as "CustomerID" and "sample no." do."""
    return bool(_ID.fullmatch(_words(name)))


def may_be_id_name(name: str) -> bool:
    """Whether the name marks an id if the values are unique. "NO" is nitric oxide."""
    return name != "NO" and bool(_MAYBE_ID.fullmatch(_words(name)))


def names_rows(name: str) -> bool:
    """Whether the word is one that heads a column of row names."""
    return is_id_name(name) or may_be_id_name(name) or bool(_ROW_NAMES.fullmatch(_words(name)))


def is_label_name(name: str) -> bool:
    """Whether the name marks known classes."""
    return bool(_LABEL.fullmatch(_words(name)))


def may_be_label_name(name: str) -> bool:
    """Whether the name marks known classes if there are few distinct values."""
    return bool(_MAYBE_LABEL.fullmatch(_words(name)))


def is_date_name(name: str) -> bool:
    """Whether the name marks a date, which a spreadsheet may have saved as a number."""
    return bool(_DATE.fullmatch(_words(name)))


def distinct_names(names: Iterable[str | None], blank: str = "column") -> list[str]:
    """Fill in blank names by position, and number the repeats of a name."""
    taken: dict[str, int] = {}
    for position, given in enumerate(names, 1):
        name = base = given or f"{blank} {position}"
        while name in taken:
            taken[base] += 1
            name = f"{base} ({taken[base]})"
        taken[name] = 1
    return list(taken)


def find_columns(wanted: str | Iterable[str], names: list[str], flag: str) -> list[int]:
    """Return the positions of columns given by name, number, wildcard, FIRST:LAST or a list."""

    def fold(name: str) -> str:
        return unicodedata.normalize("NFKC", name).strip().casefold()

    numbered = {str(j + 1): j for j in range(len(names))}
    loose = numbered | {fold(name): j for j, name in reversed(list(enumerate(names)))}
    exact = {name: j for j, name in enumerate(names)}

    def find(text: str) -> list[int]:
        if (position := exact.get(text, loose.get(fold(text)))) is not None:
            return [position]
        if "," in text:
            return [j for part in text.split(",") if part for j in find(part)]
        pattern = fold(text).replace("[", "[[]")
        if found := [j for j, name in enumerate(names) if fnmatch.fnmatchcase(fold(name), pattern)]:
            return found
        ends = [loose.get(fold(end), -1) for end in text.split(":")]
        if len(ends) == 2 and 0 <= ends[0] <= ends[1]:
            return list(range(ends[0], ends[1] + 1))
        close = difflib.get_close_matches(text, names[:2000], 1)
        hint = f"did you mean {close[0]!r}?" if close else f"the columns are {listed(names)}"
        raise TableError(f"{flag}: there is no column {text!r}; {hint}")

    texts = [wanted] if isinstance(wanted, str) else wanted
    return list(dict.fromkeys(j for text in texts for j in find(str(text))))


def genome_annotations(names: list[str]) -> list[int]:
    """Return the columns that place a gene, as featureCounts and BED files write them."""
    lowered = [name.lower().lstrip("#") for name in names[:12]]
    for first in range(len(lowered)):
        if re.fullmatch(
            r"(chr\w*|seqnames?) (chrom)?start (chrom)?end", " ".join(lowered[first : first + 3])
        ):
            rest = takewhile(("strand", "length", "width").__contains__, lowered[first + 3 :])
            return list(range(first, first + 3 + len(list(rest))))
    return []
