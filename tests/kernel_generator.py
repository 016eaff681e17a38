"""Seeded kernels for tests/programs/kernels/launch_all.c. Each is correct, and has one fault under `#if FAULT`."""

import random

HEAD = """#define I ((int)get_global_id(0))
#define L ((int)get_local_id(0))
#define G ((int)get_group_id(0))
#define WAIT barrier(CLK_LOCAL_MEM_FENCE)
constant uint table[5] = {3, 1, 4, 1, 5};
uint pick(global const int *from, uint index) { return from[index % 256]; }
void bump(uint *cell, uint by) { *cell += by; }"""

# In each, `a` and `b` are numbers, and `k` is a small constant.
EXPRESSIONS = (
    "({a} + {b})",
    "({a} * {b} - {k})",
    "({a} ^ {b} >> {k})",
    "({a} / ({b} | 1))",
    "(uint)((int){a} % ({k} + 2))",
    "(uint)((short){a} >> {k})",
    "(uint)(uchar)({a} << {k})",
    "({a} < {b} ? {a} : ~{b})",
    "(uint)((int){a} > {k} && {b} & 1)",
    "(uint)((ulong){a} * {b} >> 20)",
    "(uint)(({a} % 512) * 0.25f + ({b} % 64))",
    "max({a}, rotate({b}, {k}u))",
    "as_uint(as_uchar4({a}).wzyx + as_uchar4({b}))",
    "(select((uint4)({a}), (uint4)({b}, 1, 2, 3), (int4)(0, 1, 2, 3) > (int4)({a} % 4))).w",
    "(uint)in[{a} % 256]",
    "(uint)vload4({a} % 64, in).z",
    "(uint)((global const uchar *)in)[{a} % 1024]",
    "pick(in, {a})",
    "table[{a} % 5]",
    "own[{a} % 6]",
)
# The kind, and lines of which the last but one has the fault. `w` is a work-item that always runs.
FAULTS = (
    ("out-of-bounds", "if (I == {w})", "x += in[n + x % 9];", ""),
    ("out-of-bounds", "if (I == {w})", "out[-1 - (int)(x % 5000)] = x;", ""),
    ("out-of-bounds", "if (I == {w})", "own[6 + x % 2] = y;", ""),
    ("out-of-bounds", "if (I == {w})", "y ^= table[5 + x % 3];", ""),
    ("out-of-bounds", "if (I == {w})", "tile[64 + x % 2] = y;", ""),
    ("out-of-bounds", "if (I == {w})", "x += vload2(0, shared + 63).x;", ""),
    ("out-of-bounds", "if (I == {w})", "atomic_add(more + n, 1);", ""),
    ("kernel-race", "", "tile[L] = x + L; y += tile[(L + 1) % 64];", "WAIT;"),
    ("kernel-race", "", "shared[L / 2] = L;", "WAIT;"),
    ("kernel-race", "if (L == {w})", "more[200] += G + 1;", ""),
    ("barrier-divergence", "if (I != {w})", "WAIT;", "return;"),
    ("uninitialized-read", "if (L != {w}) fresh[L] = x; WAIT; if (I == 0)", "more[100] = fresh[{w}] + 1;", ""),
)


class Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.lines = HEAD.splitlines()
        self.planted = []
        self.shape_count = 0

    def expression(self, depth=2):
        if depth == 0:
            return self.random.choice(["x", "y", "z", "(uint)I", f"{self.random.randrange(1000)}u"])
        a, b = self.expression(depth - 1), self.expression(self.random.randrange(depth))
        return self.random.choice(EXPRESSIONS).format(a=a, b=b, k=self.random.randrange(1, 8))

    def own_work(self, depth):
        """Statements that no other work-item notices, but for atomics."""
        e, variable = self.expression, self.random.choice("xyz")
        inner = self.own_work(depth - 1) if depth else f"z += {e()};"
        return self.random.choice(
            [
                f"{variable} = {e(3)}; {inner}",
                f"own[{e(1)} % 6] = {e()}; {inner}",
                f"bump({e(1)} & 1 ? &{variable} : own + 2, {e()});",
                f"if ({e()} & 1) {{ {inner} }} else {variable} -= {e()};",
                f"for (uint k = {e(1)} % 4; k; k--) {{ {inner} if ({variable} % 5 == 0) break; }}",
                f"switch ({e()} % 4) {{ case 0: x++; case 2: {inner} break; default: y *= 3; }}",
                f"out[I] += {e()};",
                f"atomic_add(more + {e(1)} % 8, {e()} % 100);",
            ]
        )

    def group_work(self, depth):
        """Statements that all work-items of a group run."""
        array, inner = self.random.choice(["tile", "shared"]), self.group_work(depth - 1) if depth else self.own_work(1)
        exchange = f"{array}[L] = {self.expression()}; WAIT; y += {array}[{self.expression(1)} % 64]; WAIT;"
        shapes = [
            self.own_work(2),
            f"{exchange} {inner}",
            f"for (int turn = 0; turn < n / 128; turn++) {{ {inner} {exchange} }}",
            f"if (G != 2) {{ {exchange} }} {inner}",
            f"if (G == 3) return; {exchange}",
            f"if (L < 9) {{ x++; if (n < 0) return; }} {exchange}",
        ]
        return self.random.choice(shapes[: self.shape_count])

    def add_kernel(self, name, kinds):
        kind, before, fault, after = self.random.choice([fault for fault in FAULTS if fault[0] in kinds])
        w = self.random.randrange(64)
        self.shape_count = self.random.choice([2, 3, 3, 6])  # twins differ with the kinds of barrier in a kernel
        body = [self.group_work(1) for _ in range(self.random.randrange(2, 5))]
        at = self.random.randrange(len(body) + 1)
        self.lines += [
            f"kernel void {name}(global const int *in, global int *out, global int *more, local int *shared, int n) {{",
            "local uint tile[64], fresh[64]; uint x = I, y = in[I] * 7, z = n, own[6] = {1, 2, 3, 4, 5, 6};",
            *body[:at],
            "#if FAULT",
            before.format(w=w),
            fault.format(w=w),
        ]
        self.planted.append((kind, len(self.lines)))
        self.lines += [after, "#endif", *body[at:], "out[I] += x + 3 * y + 5 * z + own[x % 6];", "}"]


def generate(seed, count, kinds):
    """The source, and the kind and line of each fault."""
    generator = Generator(seed)
    for number in range(count):
        generator.add_kernel(f"generated_{number}", kinds)
    return "\n".join(generator.lines) + "\n", sorted(generator.planted)
