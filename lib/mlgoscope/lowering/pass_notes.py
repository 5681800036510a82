"""What each pass does, and why a pipeline needs it."""

PASS_NOTES = {
    "input": (
        "The policy as one TOSA function over whole tensors. Nothing here says where a value is "
        "stored, or in what order its elements are computed."
    ),
    "tosa-to-linalg-named": (
        "Turns convolutions and matrix products into linalg's named ops. They go first because "
        "the next pass knows only elementwise ops and reductions."
    ),
    "tosa-to-linalg": (
        "Turns elementwise ops, reductions and gathers into linalg.generic: a loop nest described"
        " by index maps, around scalar arithmetic. Rounding and the treatment of NaN are settled"
        " here."
    ),
    "tosa-to-arith": (
        "Turns tosa.const into arith.constant. Bufferisation knows how to store those as globals."
    ),
    "tosa-to-tensor": (
        "Turns reshapes, slices and concatenations into the tensor dialect. After this no TOSA "
        "should be left."
    ),
    "symbol-privatize": (
        "Marks the function private. The next pass changes its signature, which it does only "
        "where no outside caller could depend on it."
    ),
    "scalarize-single-element-tensor-return": (
        "Returns a tensor of one element as that element. LLVM's runner wants operator() to return "
        "the decision as a plain number."
    ),
    "one-shot-bufferize": (
        "Gives every tensor a place in memory. Values become memrefs, constants become globals, "
        "and an op writes over its input where nothing else reads it."
    ),
    "buffer-results-to-out-params": (
        "Turns a returned buffer into an argument that the caller owns, since C++ cannot return an "
        "array. A scalar decision is left alone."
    ),
    "promote-buffers-to-stack": (
        "Moves buffers of up to 1 KiB from the heap to the stack. Each larger one costs a malloc "
        "in every decision."
    ),
    "buffer-deallocation-pipeline": (
        "Works out who owns each remaining heap buffer and frees it. Without this, every decision "
        "would leak. It also folds and merges ops on the way."
    ),
    "convert-linalg-to-loops": (
        "Writes each linalg op out as scf.for loops of loads, arithmetic and stores. Sums end up "
        "innermost, which keeps a C++ compiler from vectorising them."
    ),
    "expand-strided-metadata": (
        "Replaces reshapes and slices of buffers by explicit offsets and strides, so that later "
        "passes meet only one kind of view."
    ),
    "canonicalize": (
        "Folds constants, removes loops that run once and deletes unused ops. Most of a"
        " batch-of-one model's loops vanish here."
    ),
    "memref-elide-reinterpret-cast": (
        "Indexes the underlying buffer directly where a view only adds or drops axes of length "
        "one. A C array cannot be viewed in another shape."
    ),
    "convert-to-emitc": (
        "Moves functions, loops, memory and most arithmetic into EmitC, whose ops each stand for "
        "one piece of C++. What it cannot convert it leaves, without complaint."
    ),
    "math-expand-ops": "Spells rsqrt as 1 / sqrt, since C has no such function.",
    "arith-expand": (
        "Spells minimum and maximum as comparisons and selections, with NaN handled explicitly. "
        "EmitC has no op for either."
    ),
    "convert-math-to-emitc": (
        "Turns math ops into calls of C's math library. It knows sqrt, exp and a few more, but not "
        "tanh, log or erf."
    ),
    "convert-arith-to-emitc": (
        "Converts the arithmetic that the two expansions just made. Integer arithmetic goes by way "
        "of unsigned types, so that overflow wraps."
    ),
    "wrap-emitc-func-in-class": (
        "Makes the function the operator() of a class, with inputs and weights as its fields. LLVM "
        "then owns a model by constructing one. mlgoscope sorts the weights, whose order varies."
    ),
    "mlgo-add-reflection-map": (
        "Adds reflectionMap, from each input's name to its field. This is how LLVM finds where to "
        "write each feature."
    ),
    "mlgoscope-copy-to-linalg": (
        "Not one of MLIR's passes. Rewrites memref.copy as linalg.copy, so that copies between "
        "strided views become loops."
    ),
    "fold-memref-alias-ops": (
        "Folds slices and reshapes into the indices of the loads and stores that use them. That "
        "removes the views which EmitC cannot express."
    ),
    "affine-expand-index-ops": (
        "Spells the linearising and delinearising of indices as plain affine arithmetic, which the "
        "next pass can lower."
    ),
    "lower-affine": (
        "Turns affine index arithmetic and loops into arith and scf ops, which EmitC takes."
    ),
    "mlgoscope-math-to-libm": (
        "Not one of MLIR's passes. Calls C's library for the math ops that convert-math-to-emitc "
        "does not know."
    ),
    "reconcile-unrealized-casts": (
        "Removes the pairs of casts that partial conversions leave between each other. They have "
        "no C++ spelling."
    ),
}

UNKNOWN_PASS = "Not in any named pipeline. `mlir-opt --help` describes it."
