module {
  func.func @main(%arg0: tensor<1xi64> {tf_saved_model.index_path = ["cost_estimate"]}, %arg1: tensor<1xi64> {tf_saved_model.index_path = ["callee_users"]}, %arg2: tensor<1xi64> {tf_saved_model.index_path = ["nr_ctant_params"]}) -> (tensor<1xi64> {tf_saved_model.index_path = ["inlining_decision"]}) {
    %0 = "tosa.const"() <{values = dense<1> : tensor<1xi64>}> : () -> tensor<1xi64>
    return %0 : tensor<1xi64>
  }
}
