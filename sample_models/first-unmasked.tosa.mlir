module {
  func.func @main(%arg0: tensor<1x33xi64> {tf_saved_model.index_path = ["mask"]}) -> (tensor<1xi64> {tf_saved_model.index_path = ["index_to_evict"]}) {
    %0 = tosa.cast %arg0 : (tensor<1x33xi64>) -> tensor<1x33xf32>
    %1 = tosa.argmax %0 {axis = 1 : i32} : (tensor<1x33xf32>) -> tensor<1xi64>
    return %1 : tensor<1xi64>
  }
}
