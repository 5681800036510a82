// Drives exported models through LLVM's own runner: reads rows of raw inputs, prints decisions.
#include "llvm/Analysis/ReleaseModeModelRunner.h"
#include "llvm/IR/LLVMContext.h"

#include "registry.h"

template <class Wrapper>
void replay(const std::vector<llvm::TensorSpec> &Features, const char *Decision) {
  llvm::LLVMContext Context;
  llvm::ReleaseModeModelRunner<Wrapper> Runner(Context, Features, Decision);
  for (;;) {
    for (size_t I = 0; I < Features.size(); ++I)
      if (!std::cin.read(static_cast<char *>(Runner.getTensorUntyped(I)),
                         Features[I].getTotalTensorBufferSize()))
        return;
    std::cout << Runner.template evaluate<int64_t>() << '\n';
  }
}

// The arguments are the advisor, then a name, a type and a size for each feature.
int main(int Argc, char **Argv) {
  std::vector<llvm::TensorSpec> Features;
  for (int I = 2; I < Argc; I += 3) {
    std::vector<int64_t> Shape{atoi(Argv[I + 2])};
    Features.push_back(Argv[I + 1][0] == 'f'
                           ? llvm::TensorSpec::createSpec<float>(Argv[I], Shape)
                           : llvm::TensorSpec::createSpec<int64_t>(Argv[I], Shape));
  }
  if (std::string(Argv[1]) == "inliner")
    replay<mlgo::trained_policy::Wrapper>(Features, "inlining_decision");
  else
    replay<mlgo::evict_policy::Wrapper>(Features, "index_to_evict");
}
