"""Short lessons. Each has something live, a question that the model answers, and a way onward."""

from mlgoscope.ui.lessons import basics, embedding, practice

LESSONS = {
    "1. Where the compiler asks": basics.where_the_compiler_asks,
    "2. Features and quantiles": basics.features_and_quantiles,
    "3. A policy by hand": basics.policy_by_hand,
    "4. From TOSA to C++": embedding.tosa_to_cpp,
    "5. How LLVM binds a model": embedding.binding_a_model,
    "6. Eviction and the mask": practice.eviction_and_the_mask,
    "7. A debugging case": practice.debugging_case,
    "Glossary": practice.glossary,
}
