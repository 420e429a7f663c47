"""Division, log2 and exp2 in float64, as PTX without a branch.

The CUDA library's branch, which keeps a loop's turns from overlapping. Each here is one piece of
assembly, since the compiler unrolls only loops that look short.
"""

from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from fuzzyswarm.engine.simd.lanes import Elementary


class Assembly(Elementary):
    """Writes the CPU's polynomials as text. A value is the name of a register, or a literal."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self.floats = self.integers = None
        self.double, self.dtype, self.mantissa_bits = True, np.dtype(np.float64), 52
        names = {"add": "add.s64", "and_": "and.b64", "or_": "or.b64", "shl": "shl.b64"}
        names |= {"lshr": "shr.u64", "fadd": "add.f64", "fsub": "sub.f64", "fmul": "mul.f64"}
        self.builder = SimpleNamespace(
            **{name: partial(self._write, instruction) for name, instruction in names.items()},
            fdiv=self.divide,
            bitcast=lambda value, kind: self._write("mov.b64", value),
            fcmp_ordered=lambda symbol, a, b: ({">": "gt", "==": "eq"}[symbol], a, b),
            select=self._select,
        )

    def _write(self, instruction: str, *operands: str, flags: Any = ()) -> str:
        result = f"v{len(self._lines)}"
        self._lines.append(f".reg .b64 {result}; {instruction} {result}, {', '.join(operands)};")
        return result

    def _select(self, condition: tuple[str, str, str], if_true: str, if_false: str) -> str:
        self._lines.append("setp.{}.f64 holds, {}, {};".format(*condition))
        return self._write("selp.f64", if_true, if_false, "holds")

    def real(self, value: float) -> str:
        return f"0d{np.float64(value).view(np.uint64):016X}"

    def integer(self, value: int) -> str:
        return str(value)

    def divide(self, top: str, bottom: str) -> str:
        """Divide to two units of rounding."""
        b, rough = self.builder, self._write("rcp.approx.ftz.f64", bottom)
        error = self._write("fma.rn.f64", self._write("neg.f64", bottom), rough, self.real(1))
        step = self._write("fma.rn.f64", error, error, error)
        fine = self._write("fma.rn.f64", rough, step, rough)
        # For 0 and infinity the rough reciprocal is right, and the fine one is NaN.
        return str(b.fmul(top, b.select(b.fcmp_ordered("==", fine, fine), fine, rough)))

    def sqrt(self, value: str) -> str:
        return self._write("sqrt.rn.f64", value)

    def ending_in(self, result: str) -> str:
        return f"{{ .reg .pred holds; {' '.join(self._lines)} mov.b64 $0, {result}; }}"
