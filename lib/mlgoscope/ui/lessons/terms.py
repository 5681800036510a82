"""The words that the pages use."""

TERMS = {
    "advisor": "The part of an LLVM pass that makes its choice, by a heuristic or by a model.",
    "agreement": (
        "The share of the rows in which two deciders, such as a policy and its rules, answer alike."
    ),
    "ahead-of-time (AOT)": (
        "TensorFlow's way to compile a model into a header and an object file. Released compilers"
        " embed their policies so; EmitC is its successor."
    ),
    "background": "The sample of a corpus's rows with which Why compares the row that it explains.",
    "baseline": (
        "What a policy is measured against: LLVM's heuristic, unless you name another policy."
    ),
    "blame": (
        "Tracing a change in size to the callees whose decisions caused it, by compiling again."
    ),
    "block": "A basic block: a run of instructions with no branch into or out of its middle.",
    "build": "A project's compile and link commands, usually read from its compile_commands.json.",
    "call site": "One call, of a callee by a caller. The inliner decides on each by itself.",
    "callee": "The function that a call calls. Its users are the places that refer to it.",
    "caller": "The function that holds a call.",
    "candidate": "One of the things that a policy chooses among, such as a register to clear.",
    "check": (
        "A test for one common fault of a policy. What it finds is an error, a warning or a note."
    ),
    "checkpoint": "A copy of a model that a training saved on its way, at some step.",
    "COMDAT": (
        "A section that many objects may hold, of which the linker keeps one. C++ inline functions"
        " and templates are compiled into them."
    ),
    "confidence": "The probability that a policy gives to the decision that it takes.",
    "corpus": "Rows of features that a compiler logged, usually with the decisions that were made.",
    "counterfactual": "The smallest change of features that gives another decision.",
    "dialect": "A family of MLIR ops, such as tosa, linalg or emitc.",
    "distilling": "Finding a few rules that decide nearly as a policy does.",
    "drift": "How far a feature's distribution has moved, from training or from another corpus.",
    "EmitC": "The MLIR dialect with an op for each piece of C++. It is printed as source code.",
    "estimated cost": (
        "LLVM's guess of how much inlining a call adds, at about 5 for each instruction."
    ),
    "eviction": "Taking a register from the live ranges that hold it, to give it to another.",
    "evolution strategies": (
        "Training that adds noise to the weights, and steps towards the variations that did better."
    ),
    "exception": "A row in which a policy decides otherwise than the rule that matches it.",
    "feature": "One named input of a policy, which the compiler computes for each decision.",
    "harm": (
        "A way in which a policy breaks a build that works without it, such as a link that fails"
        " or a stack frame over the build's limit."
    ),
    "heuristic": "LLVM's hand-written rule, which decides when no policy does.",
    "imitation": "Training a network to repeat logged decisions; also called behavioural cloning.",
    "inlining": "Replacing a call by a copy of the called function's body.",
    "linked size": "The bytes of the program after the link, which are the ones that ship.",
    "live range": "The stretch of a function in which a value must be kept.",
    "logit": (
        "A network's raw score for one choice. The largest wins, and softmax turns them all into"
        " probabilities."
    ),
    "lowering": "Rewriting a model, pass by pass, in ever simpler ops, until it is C++.",
    "LTO": "Link-time optimisation: the linker optimises the modules again, together.",
    "margin": "The winner's logit minus the legal runner-up's. Near 0, the decision is close.",
    "mask": "The feature that says which slots are legal choices in an eviction.",
    "MLGO": "Machine-learning-guided optimisation: a model in the place of an LLVM heuristic.",
    "module": "One source file, as the compiler sees it.",
    "NaN": "Not a number. In eviction, it is the spill weight of a range that must not spill.",
    "object": (
        "What one compile leaves, before the link. Its size can mislead, since the linker drops"
        " unused and repeated code."
    ),
    "patch": "To put a rule into a model, so that it overrides the network wherever it matches.",
    "pipeline": "The passes that lower a model, in their order.",
    "policy": "A model that takes features and returns a decision.",
    "policy gradient": (
        "Training that draws decisions at random, and makes the well-rewarded ones likelier."
    ),
    "priority": "A live range's score. The register allocator serves the highest first.",
    "quantile": (
        "The value below which a given share of the data lies. A policy keeps a table of them for"
        " each feature, and feeds its network a value's rank among them."
    ),
    "rank": (
        "A row's place among the rows of its function, by score; or a value's among the quantiles."
    ),
    "recording": (
        "A build compiled with a policy and with the heuristic, with each decision logged."
    ),
    "reload": "To bring a spilled value back from the stack into a register.",
    "rematerialise": "To compute a value again, in place of spilling and reloading it.",
    "repair": (
        "Correcting a converted model's quantile tables, so that its C++ decides as the trained"
        " model does."
    ),
    "reversal": "Compiling again with a decision turned round, to see what it does to the code.",
    "reward": "The number that training raises, such as the share by which a module shrank.",
    "row": "One decision in a corpus: its features, and usually the answer that was given.",
    "rule": (
        "Conditions on features, and the decision where they all hold. In a list, the first rule"
        " that matches decides."
    ),
    "runner": "What evaluates the model for an advisor: compiled in, loaded, or behind two pipes.",
    "scenario": "A row with your edits, on the What if page. It can be saved and shared.",
    "Shapley value": (
        "A feature's share of the margin: what knowing its value adds, averaged over every order"
        " in which the features could be revealed. The shares add up to the margin, less the"
        " background's mean."
    ),
    "slot": (
        "A candidate's place in an eviction. Each is a register, except the last, which stands for"
        " evicting nothing."
    ),
    "spill": "To keep a value on the stack for want of a register.",
    "spill cost": (
        "The allocator's estimate of what a function's spills, reloads and copies cost to run."
    ),
    "spill weight": "How costly it would be to keep a live range on the stack, for its length.",
    "target": "A program or shared library that a build links.",
    "tie": "A decision whose two best logits are so close that rounding could swap them.",
    "TOSA": (
        "Tensor Operator Set Architecture: a small standard set of whole-tensor ops, and an MLIR"
        " dialect. LLVM's build takes a policy in this form."
    ),
    "tuning": "Improving a policy on your own builds, by compiling them and measuring the result.",
    "unmeasured": (
        "Said of a target whose link mlgoscope cannot repeat faithfully. It is left out of every"
        " total."
    ),
}
