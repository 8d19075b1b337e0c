"""Random scalar C++ without undefined behaviour, which a kernel and a host program can both call."""

import random

INPUTS, WORDS, REALS = 8, 32, 8  # For each call.
INTEGERS = [f"{sign}int{bits}_t" for bits in (8, 16, 32, 64) for sign in ("", "u")]
EDGES = [0, 1, 2, 3, 7, 100, 127, 128, 255, 32767, 32768, 65535, 2**31 - 1, 2**31, 2**32 - 1, 2**63 - 1]
COMPARISONS = ["<", "<=", ">", ">=", "==", "!="]

PRELUDE = """
struct Span { int16_t first; uint8_t count; int64_t sum; };
struct Point { float x, y; };
struct Bits { uint32_t low : 5; int32_t middle : 9; uint32_t high : 10; };
AICORE inline Point turned(Point point, bool left) {
  if (left) return {-point.y, point.x};
  return point;
}
struct Counter {
  uint32_t value = 5;
  AICORE void add(uint32_t more) { value = value > 1000 ? more : value + more; }
};
AICORE inline Span shifted(Span span, int8_t by) {
  span.first = int16_t(span.first + by);
  ++span.count;
  return span;
}
template <class T> AICORE void exchange(T& a, T& b) { T old = a; a = b; b = old; }
AICORE inline int32_t whole(float x) { return x > -1e6f && x < 1e6f ? int32_t(x) : -1; }
"""


class Function:
    """`void NAME(const int64_t* in, int64_t* out, float* reals)`"""

    def __init__(self, seed, size=14):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.budget = size
        self.names = 0
        self.variables = [(f"v{i}", self.pick(INTEGERS)) for i in range(5)]
        self.counters = []
        self.element = self.pick(INTEGERS)
        starts = "\n".join(
            f"{kind} {name} = {kind}(in[{i}]);" for i, (name, kind) in enumerate(self.variables)
        )
        body = "\n".join(self.statement(0, [], "return;") for _ in range(5))
        ends = "\n".join(f"out[{i}] = int64_t({value});" for i, value in enumerate(self.state()))
        self.text = f"""
AICORE void f{seed}(__gm__ const int64_t* in, __gm__ int64_t* out, __gm__ float* reals) {{
{starts}
float x = float(int16_t(in[5])) / 8, y = 0.5f;
bool flag = in[6] & 1;
uint32_t tests = 0;
{self.element} row[4] = {{{self.pick(["", "1, 2, 3, 4", f"{self.element}(v0), 9"])}}};
int32_t grid[2][3] = {{{self.pick(["", "{1, -2, 3}, {4, 5, -6}"])}}};
Span span{{int16_t(in[7]), 2, 3}}, spans[2] = {{}};
Counter counter;
Point point{{x, 1.5f}}, points[2] = {{}};
Bits bits{{}};
int16_t table[12] = {{{self.pick(["", "3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8"])}}};
{self.element}* cell = row;
__gm__ int64_t* next = out + 24;
{body}
{ends}
reals[0] = x;
reals[1] = y + point.x - point.y;
}}
"""

    def state(self):
        parts = [
            "flag",
            "tests",
            "row[0] ^ row[3]",
            "row[1] ^ row[2]",
            "grid[0][1] ^ grid[1][2]",
            "span.first",
        ]
        parts += ["span.count", "span.sum", "spans[0].first ^ spans[1].count", "counter.value", "next - out"]
        parts[0] += " + bits.middle * 2 + *cell % 7 + table[11]"
        return [name for name, _ in self.variables] + parts

    def fresh(self, stem):
        self.names += 1
        return f"{stem}{self.names}"

    def below(self, limit, depth=1):
        """From 0 to limit - 1."""
        if limit & (limit - 1) == 0 and self.random.random() < 0.6:
            return f"({self.integer(depth)} & {limit - 1})"
        return f"({self.pick(INTEGERS[1::2])}({self.integer(depth)}) % {limit})"

    def integer(self, depth=2):
        if depth <= 0:
            constant = f"{self.pick(INTEGERS)}({self.pick(['', '', '-'])}{self.pick(EDGES)})"
            others = [constant, str(self.random.randrange(10)), "span.first", "span.count", "flag"]
            return self.pick([name for name, _ in self.variables] * 2 + self.counters * 4 + others)

        def part():
            return self.integer(depth - self.pick([1, 1, 2]))

        wide, kind = self.pick(["uint32_t", "uint64_t"]), self.pick(INTEGERS)
        narrow, wider = self.pick([("int8_t", "int"), ("int16_t", "int"), ("int32_t", "int64_t")])
        signed = self.pick(INTEGERS[::2])
        forms = [
            lambda: f"({wide}({part()}) {self.pick('+-*')} {wide}({part()}))",
            lambda: f"({wider}({narrow}({part()})) {self.pick('+-*')} {narrow}({part()}))",
            lambda: f"({part()} {self.pick('&|^')} {part()})",
            lambda: f"({kind}({part()}) {self.pick('/%')} ({self.below(8, depth - 1)} + 1))",
            lambda: f"({signed}({part()}) {self.pick('/%')} {self.pick([2, 3, 16, -4, -7])})",
            lambda: f"({wide}({part()}) / ({wide}({part()}) | 1))",
            lambda: f"({wide}({part()}) << {self.below(32, depth - 1)})",
            lambda: f"({kind}({part()}) >> {self.pick([1, 5, 31, self.below(32, depth - 1)])})",
            lambda: f"{kind}({self.pick(['', '~', '!'])}{kind}({part()}))",
            lambda: f"({self.condition(depth - 1)} ? {part()} : {part()})",
            lambda: f"{kind}({self.condition(depth - 1)})",
            lambda: f"-int({self.condition(depth - 1)})",
            lambda: f"row[{self.below(4, depth - 1)}]",
            lambda: f"grid[{self.below(2, depth - 1)}][{self.below(3, depth - 1)}]",
            lambda: f"spans[{self.below(2, depth - 1)}].{self.pick(['first', 'count'])}",
            lambda: f"in[{self.below(INPUTS, depth - 1)}]",
            lambda: f"*(__gm__ const int64_t*)(uint64_t(in) + 8 * {self.below(INPUTS, depth - 1)})",
            lambda: f"((__gm__ const {kind}*)in)[{self.below(INPUTS, depth - 1)}]",
            lambda: f"table[{self.below(12, depth - 1)}]",
            lambda: self.pick(["*cell", "(cell - row)", "bits.low", "bits.middle", "bits.high"]),
            lambda: f"whole({self.real(depth - 1)})",
        ]
        # Without the plus, (T(T(v))) would be read as a cast.
        return f"(+{self.pick(forms)()})"

    def real(self, depth=2):
        if depth <= 0:
            return self.pick(["x", "y", "x", "y", "0.0f", "0.1f", "-2.5f", "3e7f"])
        forms = [
            lambda: f"({self.real(depth - 1)} {self.pick('+-*/')} {self.real(depth - 1)})",
            lambda: f"(-({self.real(depth - 1)}))",
            lambda: f"float({self.pick(INTEGERS)}({self.integer(depth - 1)}))",
            lambda: f"({self.condition(depth - 1)} ? {self.real(depth - 1)} : {self.real(depth - 1)})",
        ]
        return self.pick(forms)()

    def condition(self, depth=2):
        forms = [
            lambda: f"{self.integer(depth - 1)} {self.pick(COMPARISONS)} {self.integer(depth - 1)}",
            lambda: f"({self.integer(depth - 1)} & {self.pick([1, 2, 6])}) != 0",
        ]
        if depth > 0:
            forms += [
                lambda: f"{self.real(depth - 1)} {self.pick(COMPARISONS)} {self.real(depth - 1)}",
                lambda: (
                    f"{self.condition(depth - 1)} {self.pick(['&&', '||', '!='])} {self.condition(depth - 1)}"
                ),
                lambda: f"!{self.condition(depth - 1)}",
            ]
        return f"({self.pick(forms)()})"

    def test(self):
        """A condition whose later parts count how often they are reached."""
        text = self.condition()
        while self.random.random() < 0.25:
            text = f"({text} {self.pick(['&&', '||'])} (tests = tests * 3 + 1, {self.condition(1)}))"
        return text

    def action(self):
        name, kind = self.pick(self.variables)
        forms = [
            lambda: f"{name} = {kind}({self.integer(3)});",
            lambda: f"{name} = {kind}(uint64_t({name}) * 31 + uint64_t({self.integer()}));",
            lambda: f"{name} ^= {kind}({self.integer()});",
            lambda: f"{self.pick('xy')} = {self.real()};",
            lambda: f"flag = {self.pick(['!flag', self.condition()])};",
            lambda: f"row[{self.below(4)}] = {self.element}({self.integer()});",
            lambda: f"grid[{self.below(2)}][{self.below(3)}] = int32_t({self.integer()});",
            lambda: f"exchange(row[{self.below(4)}], row[{self.below(4)}]);",
            lambda: (
                f"span = shifted({self.pick(['span', f'spans[{self.below(2)}]'])}, int8_t({self.integer()}));"
            ),
            lambda: f"spans[{self.below(2)}] = span;",
            lambda: f"table[{self.below(12)}] = int16_t({self.integer()});",
            lambda: self.pick(
                [f"cell = row + {self.below(4)};", "if (cell != row + 3) ++cell;", "*cell ^= 5;"]
            ),
            lambda: f"bits.{self.pick(['low', 'middle', 'high'])} = {self.integer()};",
            lambda: f"point = turned({self.pick(['point', '{y, x}'])}, {self.condition(1)});",
            lambda: f"exchange(point, points[{self.below(2)}]);",
            lambda: f"*(__gm__ Point*)(reals + 2 * {self.below(3)} + 2) = point;",
            lambda: f"span = *(__gm__ const Span*)(in + {self.below(INPUTS - 1)}); span.sum >>= 9;",
            lambda: f"span.sum += int32_t({self.integer()});",
            lambda: f"counter.add(uint16_t({self.integer()}));",
            lambda: f"out[16 + {self.below(8)}] ^= int64_t({self.integer()});",
            lambda: (
                f"*(__gm__ int64_t*)(uint64_t(out + 23) - {self.below(8)} * 8) = int64_t({self.integer()});"
            ),
            lambda: f"*({self.condition(1)} ? out + 16 : out + 17) = int64_t({self.integer()});",
            lambda: f"if (next {self.pick(['!=', '<'])} out + {WORDS}) *next++ = int64_t({self.integer()});",
            lambda: f"reals[2 + {self.below(REALS - 2)}] = {self.real()};",
        ]
        return self.pick(forms)()

    def block(self, depth, exits, leave):
        inner = (self.statement(depth + 1, exits, leave) for _ in range(self.random.randint(1, 3)))
        return "{\n" + "\n".join(inner) + "\n}"

    def loop(self, depth, leave):
        i, kind, step = self.fresh("i"), self.pick(INTEGERS), self.pick([1, 1, 2, 3])
        signed, end = self.pick(INTEGERS[::2]), self.pick([self.below(6), self.pick("0134")])
        start = self.pick("012")
        n, more = self.fresh("n"), self.pick(["", "", f" && {self.condition(1)}"])
        forms = [
            f"for ({kind} {i} = {start}; {i} <{self.pick(['', '='])} {n}{more}; {i} += {step}) BODY",
            f"for ({kind} {i} = 0; {i} != {n}; ++{i}) BODY",
            f"for ({signed} {i} = -3; {n} > {i}; {i} += {step}) BODY",
            f"for ({signed} {i} = {n}; {i} {self.pick(['>', '>='])} 0{more}; {i} -= {step}) BODY",
            f"for ({kind} {i} = {n}; {i}-- > 0;) BODY",
            f"for ({kind} {i} = 1; {i} < 4 * {n}; {i} *= 2) BODY",
            f"for (uint8_t {i} = 254; {i} != {n}; ++{i}) BODY",
            f"for (uint32_t {i} = 0x7ffffffe; {i} < 0x7fffffffu + {n}; ++{i}) BODY",
            f"for (uint64_t {i} = uint64_t({n}) - 2; {i} < 4; ++{i}) BODY",
            f"for (uint32_t {i} = {n}; {i} < 6; --{i}) BODY",
            f"for (auto {i} : row) BODY",
            f"for (int {i} = 0; {i} < {n}; {i} += {n} < 2 ? {n} : 2) BODY",
            f"for (uint64_t {i} = ~0ull - 3; {i} < ~0ull - {n}; ++{i}) BODY",
            f"{kind} {i} = 0; while ({i} < {n}{more}) {{ ++{i}; BODY }} span.sum += {i};",
            f"{kind} {i} = 0; do BODY while (++{i} < {n}{more}); span.sum += {i};",
            f"{kind} {i} = 0; for (; {i} < {n}; {i} += {step}) BODY span.sum += {i};",
            f"{kind} {i} = 0; while (true) {{ tests += 2; if ({i}++ >= {n}) break; BODY }}",
            f"for (int {i} = 0, last = {n}; {i} < last; ++{i}, --last) BODY",
        ]
        self.counters.append(i)
        body = self.block(depth, ["break;", "continue;"], leave)
        self.counters.pop()
        return f"{{ const int {n} = int({end});\n{self.pick(forms).replace('BODY', body)} }}"

    def switch(self, depth, exits, leave):
        labels = [f"case {number}:" for number in self.random.sample(range(-2, 5), self.random.randint(1, 3))]
        labels += self.pick([[], ["default:"]])
        self.random.shuffle(labels)
        cases = (
            f"{label} {self.block(depth, ['break;', *exits], leave)} {self.pick(['break;', 'break;', ''])}"
            for label in labels
        )
        return f"switch (int({self.below(7)}) - 2) {{\n" + "\n".join(cases) + "\n}"

    def closure(self, depth):
        name, parameter = self.fresh("call"), self.fresh("p")
        target, kind = self.pick(self.variables)
        arguments = self.integer(), self.integer()
        self.counters.append(parameter)
        body, result = self.block(depth, [], f"return {self.integer(1)};"), self.integer()
        self.counters.pop()
        calls = " ".join(f"{target} = {name}({argument});" for argument in arguments[: self.pick([1, 2])])
        head = f"auto {name} = [&]({self.pick(INTEGERS)} {parameter}) -> {kind}"
        return f"{{ {head} {{ {body} return {result}; }};\n{calls} }}"

    def statement(self, depth, exits, leave):
        """`exits` are the jumps that are allowed here, and `leave` is a return."""
        roll = self.random.random()
        if roll < 0.18 and depth > 0:
            return f"if ({self.test()}) {{ {self.action()} {self.pick([*exits, *exits, leave])} }}"
        if roll < 0.45 or depth >= 3 or self.budget <= 0:
            return self.action()
        self.budget -= 1
        form = self.pick(["if", "else", "loop", "loop", "loop", "switch", "closure"])
        if form == "loop":
            return self.loop(depth, leave)
        if form == "switch":
            return self.switch(depth, exits, leave)
        if form == "closure":
            return self.closure(depth)
        text = f"if ({self.test()}) {self.block(depth, exits, leave)}"
        return f"{text} else {self.block(depth, exits, leave)}" if form == "else" else text
