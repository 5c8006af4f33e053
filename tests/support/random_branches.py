"""Functions of cf branches in any pattern, irreducible ones too."""

import random

BUFFER = "memref<4xi32>"


def _dominators(successors):
    """By the definition, for a graph in which block 0 reaches all."""

    def reached(without):
        found = [0] if without else []
        for block in found:
            found += {*successors[block]} - {*found, without}
        return found

    blocks = range(len(successors))
    return [[d for d in blocks if d != b and b not in reached(d)] for b in blocks]


def random_function(name, seed):
    """It takes a memref<4xi32>, and leaves there a hash of the blocks that it went through."""
    rng = random.Random(seed)
    count = rng.randint(3, 14)
    successors = [[] for _ in range(count)]
    for block in range(1, count):
        successors[rng.randrange(max(block - 3, 0), block)].append(block)
    for block, own in enumerate(successors[:-1]):
        others = range(1 if rng.random() < 0.6 else block + 1, count)
        own += rng.choices(others, k=rng.choice([0, 0, 1, 1, 1, 2, 6]))
    dominators, lines = _dominators(successors), []
    # Each block takes the fuel and the hash, and perhaps the buffer and more numbers.
    takes_buffer = [block == 0 or rng.random() < 0.5 for block in range(count)]
    extras = [rng.randint(0, 2) * bool(block) for block in range(count)]
    for b, own in enumerate(successors):
        buffer = f"%m{b}" if takes_buffer[b] else "%m0"
        arguments = [
            f"%fuel{b}: i32",
            f"%in{b}: i32",
            *(f"%e{b}_{n}: i32" for n in range(extras[b])),
        ]
        arguments += [f"%m{b}: {BUFFER}"] * takes_buffer[b]
        visible = [f"%hash{d}" for d in dominators[b]] + [f"%in{b}", "%prime"]
        visible += [f"%e{d}_{n}" for d in (*dominators[b], b) for n in range(extras[d])]

        def edge(target, b=b, buffer=buffer, visible=visible):
            values = [f"%left{b}", f"%hash{b}", *rng.choices(visible, k=extras[target])]
            types = ["i32"] * len(values) + [BUFFER] * takes_buffer[target]
            values += [buffer] * takes_buffer[target]
            return f"^b{target}({', '.join(values)} : {', '.join(types)})"

        lines += [f"^b{b}({', '.join(arguments)}):"] if b else []
        lines.append(f"""%n{b} = arith.constant {b} : i32  %at{b} = arith.constant {b % 4} : index
          %left{b} = arith.subi %fuel{b}, %one : i32  %big{b} = arith.muli %in{b}, %prime : i32
          %mixed{b} = arith.addi %big{b}, {rng.choice(visible)} : i32
          %hash{b} = arith.xori %mixed{b}, %n{b} : i32
          memref.store %hash{b}, {buffer}[%at{b}] : {BUFFER}
          %way{b} = arith.remsi %hash{b}, %seven : i32
          %has_fuel{b} = arith.cmpi sgt, %left{b}, %one : i32""")
        # Without fuel, control only goes forward.
        rng.shuffle(own)
        own.sort(key=lambda target, b=b: target <= b)
        edges = [edge(target) for target in own]
        if own and own[0] <= b:
            edges.insert(0, "^end")
        if len(edges) < 2:
            lines.append(f"cf.br {edges[0]}" if edges else "return")
        elif len(edges) == 2:
            order = rng.choice([1, -1])
            lines.append(f"""%bit{b} = arith.cmpi sge, %way{b}, %minus : i32
              %stays{b} = arith.andi %bit{b}, %has_fuel{b} : i1
              %leaves{b} = arith.xori %stays{b}, %true : i1
              cf.cond_br %{"leaves" if order == 1 else "stays"}{b}, {", ".join(edges[::order])}""")
        else:
            cases = zip(rng.sample(range(-6, 7), len(edges) - 1), edges[1:], strict=True)
            listed = ", ".join([f"default: {edges[0]}", *(f"{n}: {edge}" for n, edge in cases)])
            lines.append(f"""%flag{b} = arith.select %has_fuel{b}, %way{b}, %prime : i32
              cf.switch %flag{b} : i32, [{listed}]""")
    body = "\n".join(lines)
    return f"""func.func @{name}(%m0: {BUFFER}) {{
      %one = arith.constant 1 : i32  %seven = arith.constant 7 : i32  %true = arith.constant true
      %prime = arith.constant 1000003 : i32  %fuel0 = arith.constant 40 : i32
      %minus = arith.constant -2 : i32  %first = arith.constant 0 : index
      %in0 = memref.load %m0[%first] : {BUFFER}
      {body}
    ^end:
      return
    }}"""
