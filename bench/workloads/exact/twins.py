"""The models of this folder in PRISM's language, each for a size `n`."""

from math import comb


def each_robot(n: int) -> str:
    copies = (f"module robot{at} = robot0 [r0=r{at}] endmodule" for at in range(1, n))
    return f"""dtmc
        module robot0
          r0: [0..4] init 0;
          [go] r0=0 -> 0.5: (r0'=1) + 0.01: (r0'=3) + 0.49: true;
          [go] r0=1 -> 0.8: (r0'=2) + 0.1: (r0'=0) + 0.1: true;
          [go] r0=2 | r0=3 -> 0.05: (r0'=4) + 0.95: true;
          [go] r0=4 -> 0.02: (r0'=0) + 0.98: true;
        endmodule
        {" ".join(copies)}
        label "goal" = {" & ".join(f"r{at}=4" for at in range(n))};"""


COUNTS = "s: [0..N] init N; g: [0..N]; d: [0..N]; h: [0..N]; r: [0..N];"
# The draws of a step of `foragers.wai`, in an order in which no robot moves twice. Those that will
# search next wait in `w`.
DRAWS = [
    ("r", "w", 0.02),
    ("h", "r", 0.05),
    ("d", "r", 0.05),
    ("g", "d", 0.8),
    ("g", "w", 0.5),
    ("s", "g", 0.5),
    ("s", "h", 0.02),
]


def counted(n: int) -> str:
    """PRISM has no binomial law, so each draw is a step, with a command for each count."""
    commands = []
    for phase, (source, target, p) in enumerate(DRAWS):
        for count in range(n + 1):
            branches = []
            for k in range(count + 1):
                left = f"(s'={count - k}+w) & (w'=0)" if phase == 6 else f"({source}'={count - k})"
                update = f"{left} & ({target}'={target}+{k}) & (phase'={(phase + 1) % 7})"
                branches.append(f"{comb(count, k) * p**k * (1 - p) ** (count - k):.17e}: {update}")
            commands.append(f"[] phase={phase} & {source}={count} -> {' + '.join(branches)};")
    return f"""dtmc const int N = {n};
        module swarm {COUNTS} w: [0..N]; phase: [0..6]; {" ".join(commands)} endmodule
        label "goal" = phase=0 & r={n};"""


def in_turn(n: int) -> str:
    ways = ["sg50", "sh1", "gd80", "gs10", "dr5", "hr5", "rs2"]
    branches = (
        f"{weight}*{a}/total: ({a}'={a}-1) & ({b}'={b}+1)"
        for a, b, weight in ((way[0], way[1], way[2:]) for way in ways)
    )
    return f"""dtmc const int N = {n};
        formula total = 51*s + 90*g + 5*d + 5*h + 2*r;
        module swarm {COUNTS} [] true -> {" + ".join(branches)}; endmodule
        rewards true: d; endrewards"""


def herman(n: int) -> str:
    copies = (f"module p{at} = p1 [x1=x{at % n}, x0=x{at - 1}] endmodule" for at in range(2, n + 1))
    tokens = "+".join(f"(x{at}=x{(at + 1) % n}?1:0)" for at in range(n))
    return f"""dtmc
        module p1
          x1: [0..1];
          [go] x1=x0 -> 0.5: (x1'=0) + 0.5: (x1'=1);
          [go] x1!=x0 -> (x1'=x0);
        endmodule
        {" ".join(copies)}
        label "goal" = {tokens}=1;"""


def corridor(n: int) -> str:
    def moves(x: str, y: str) -> list[str]:
        return [it for at in (x, y) for it in (f"({at}'=min({at}+1,N))", f"({at}'=max({at}-1,0))")]

    tries = (f"[go] on -> 0.7: {move} + 0.3: true;" for move in moves("x", "y"))
    return f"""mdp const int N = {n};
        formula crashed = max(x-cx,cx-x) + max(y-cy,cy-y) <= 1;
        formula there = x=N & y=N & !crashed;
        formula on = !crashed & !there;
        module robot x: [0..N]; y: [0..N]; {" ".join(tries)} [] !on -> true; endmodule
        module cleaner
          cx: [0..N] init N; cy: [0..N] init N;
          [go] true -> {" + ".join(f"0.25: {move}" for move in moves("cx", "cy"))};
        endmodule
        label "goal" = x={n} & y={n} & cx+cy<{2 * n - 1};"""


def walk(n: int) -> str:
    return f"""dtmc const int N = {n};
        formula on = x>0 & x<N & y>0 & y<N;
        module walker
          x: [0..N] init 1; y: [0..N] init 2;
          [] on -> 0.25: (x'=x+1) + 0.25: (x'=x-1) + 0.25: (y'=y+1) + 0.25: (y'=y-1);
          [] !on -> true;
        endmodule
        label "goal" = x={n};"""
