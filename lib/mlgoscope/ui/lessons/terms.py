"""The words that the pages use."""

TERMS = {
    "advisor": "The part of an LLVM pass that makes its choice, by a heuristic or by a model.",
    "ahead-of-time (AOT)": (
        "TensorFlow's way to compile a model into a header and an object file. Released compilers"
        " embed their policies so; EmitC is its successor."
    ),
    "call site": "One call, of a callee by a caller. The inliner decides on each by itself.",
    "COMDAT": (
        "A section that many objects may hold, of which the linker keeps one. C++ inline functions"
        " and templates are compiled into them."
    ),
    "corpus": "Rows of features that a compiler logged, usually with the decisions that were made.",
    "counterfactual": "The smallest change of features that gives another decision.",
    "dialect": "A family of MLIR ops, such as tosa, linalg or emitc.",
    "drift": "How far a feature's distribution has moved, from training or from another corpus.",
    "EmitC": "The MLIR dialect with an op for each piece of C++. It is printed as source code.",
    "eviction": "Taking a register from the live ranges that hold it, to give it to another.",
    "evolution strategies": (
        "Training that adds noise to the weights, and steps towards the variations that did better."
    ),
    "feature": "One named input of a policy, which the compiler computes for each decision.",
    "heuristic": "LLVM's hand-written rule, which decides when no policy does.",
    "imitation": "Training a network to repeat logged decisions; also called behavioural cloning.",
    "linked size": "The bytes of the program after the link, which are the ones that ship.",
    "live range": "The stretch of a function in which a value must be kept.",
    "logit": (
        "A network's raw score for one choice. The largest wins, and softmax turns them all into"
        " probabilities."
    ),
    "lowering": "Rewriting a model, pass by pass, in ever simpler ops, until it is C++.",
    "margin": "The winner's logit minus the legal runner-up's. Near 0, the decision is close.",
    "mask": "The feature that says which slots are legal choices in an eviction.",
    "MLGO": "Machine-learning-guided optimisation: a model in the place of an LLVM heuristic.",
    "policy": "A model that takes features and returns a decision.",
    "policy gradient": (
        "Training that draws decisions at random, and makes the well-rewarded ones likelier."
    ),
    "quantile": (
        "The value below which a given share of the data lies. A policy keeps a table of them for"
        " each feature, and feeds its network a value's rank among them."
    ),
    "rematerialise": "To compute a value again, in place of spilling and reloading it.",
    "reward": "The number that training raises, such as the share by which a module shrank.",
    "runner": "What evaluates the model for an advisor: compiled in, loaded, or behind two pipes.",
    "Shapley value": (
        "A feature's share of the margin: what knowing its value adds, averaged over every order in"
        " which the features could be revealed. The shares add up to the margin, less the"
        " background's mean."
    ),
    "spill": "To keep a value on the stack for want of a register.",
    "spill cost": (
        "The allocator's estimate of what a function's spills, reloads and copies cost to run."
    ),
    "tie": "A decision whose two best logits are so close that rounding could swap them.",
    "TOSA": (
        "Tensor Operator Set Architecture: a small standard set of whole-tensor ops, and an MLIR"
        " dialect. LLVM's build takes a policy in this form."
    ),
}
