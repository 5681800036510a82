module {
  func.func @main(%arg0: tensor<1xi64> {tf_saved_model.index_path = ["cost_estimate"]}, %arg1: tensor<1xi64> {tf_saved_model.index_path = ["callee_users"]}, %arg2: tensor<1xi64> {tf_saved_model.index_path = ["nr_ctant_params"]}) -> (tensor<1xi64> {tf_saved_model.index_path = ["inlining_decision"]}) {
    %0 = tosa.const_shape  {values = dense<1> : tensor<2xindex>} : () -> !tosa.shape<2>
    %1 = tosa.reshape %arg0, %0 : (tensor<1xi64>, !tosa.shape<2>) -> tensor<1x1xi64>
    %2 = "tosa.const"() <{values = dense<[-3.000000e+01, 5.000000e+00, 5.000000e+01, 2.000000e+02]> : tensor<4xf32>}> : () -> tensor<4xf32>
    %3 = tosa.cast %2 : (tensor<4xf32>) -> tensor<4xi64>
    %4 = tosa.const_shape  {values = dense<[1, 4]> : tensor<2xindex>} : () -> !tosa.shape<2>
    %5 = tosa.reshape %3, %4 : (tensor<4xi64>, !tosa.shape<2>) -> tensor<1x4xi64>
    %6 = tosa.greater_equal %1, %5 : (tensor<1x1xi64>, tensor<1x4xi64>) -> tensor<1x4xi1>
    %7 = tosa.cast %6 : (tensor<1x4xi1>) -> tensor<1x4xi32>
    %8 = tosa.reduce_sum %7 {axis = 1 : i32} : (tensor<1x4xi32>) -> tensor<1x1xi32>
    %9 = tosa.cast %8 : (tensor<1x1xi32>) -> tensor<1x1xf32>
    %10 = "tosa.const"() <{values = dense<2.500000e-01> : tensor<1x1xf32>}> : () -> tensor<1x1xf32>
    %11 = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
    %12 = tosa.mul %9, %10, %11 : (tensor<1x1xf32>, tensor<1x1xf32>, tensor<1xi8>) -> tensor<1x1xf32>
    %13 = tosa.const_shape  {values = dense<1> : tensor<2xindex>} : () -> !tosa.shape<2>
    %14 = tosa.reshape %arg1, %13 : (tensor<1xi64>, !tosa.shape<2>) -> tensor<1x1xi64>
    %15 = "tosa.const"() <{values = dense<[2.000000e+00, 3.000000e+00, 5.000000e+00, 1.000000e+01]> : tensor<4xf32>}> : () -> tensor<4xf32>
    %16 = tosa.cast %15 : (tensor<4xf32>) -> tensor<4xi64>
    %17 = tosa.const_shape  {values = dense<[1, 4]> : tensor<2xindex>} : () -> !tosa.shape<2>
    %18 = tosa.reshape %16, %17 : (tensor<4xi64>, !tosa.shape<2>) -> tensor<1x4xi64>
    %19 = tosa.greater_equal %14, %18 : (tensor<1x1xi64>, tensor<1x4xi64>) -> tensor<1x4xi1>
    %20 = tosa.cast %19 : (tensor<1x4xi1>) -> tensor<1x4xi32>
    %21 = tosa.reduce_sum %20 {axis = 1 : i32} : (tensor<1x4xi32>) -> tensor<1x1xi32>
    %22 = tosa.cast %21 : (tensor<1x1xi32>) -> tensor<1x1xf32>
    %23 = "tosa.const"() <{values = dense<2.500000e-01> : tensor<1x1xf32>}> : () -> tensor<1x1xf32>
    %24 = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
    %25 = tosa.mul %22, %23, %24 : (tensor<1x1xf32>, tensor<1x1xf32>, tensor<1xi8>) -> tensor<1x1xf32>
    %26 = tosa.const_shape  {values = dense<1> : tensor<2xindex>} : () -> !tosa.shape<2>
    %27 = tosa.reshape %arg2, %26 : (tensor<1xi64>, !tosa.shape<2>) -> tensor<1x1xi64>
    %28 = "tosa.const"() <{values = dense<[1.000000e+00, 2.000000e+00, 3.000000e+00, 4.000000e+00]> : tensor<4xf32>}> : () -> tensor<4xf32>
    %29 = tosa.cast %28 : (tensor<4xf32>) -> tensor<4xi64>
    %30 = tosa.const_shape  {values = dense<[1, 4]> : tensor<2xindex>} : () -> !tosa.shape<2>
    %31 = tosa.reshape %29, %30 : (tensor<4xi64>, !tosa.shape<2>) -> tensor<1x4xi64>
    %32 = tosa.greater_equal %27, %31 : (tensor<1x1xi64>, tensor<1x4xi64>) -> tensor<1x4xi1>
    %33 = tosa.cast %32 : (tensor<1x4xi1>) -> tensor<1x4xi32>
    %34 = tosa.reduce_sum %33 {axis = 1 : i32} : (tensor<1x4xi32>) -> tensor<1x1xi32>
    %35 = tosa.cast %34 : (tensor<1x1xi32>) -> tensor<1x1xf32>
    %36 = "tosa.const"() <{values = dense<2.500000e-01> : tensor<1x1xf32>}> : () -> tensor<1x1xf32>
    %37 = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
    %38 = tosa.mul %35, %36, %37 : (tensor<1x1xf32>, tensor<1x1xf32>, tensor<1xi8>) -> tensor<1x1xf32>
    %39 = tosa.concat %12, %25, %38 {axis = 1 : i32} : (tensor<1x1xf32>, tensor<1x1xf32>, tensor<1x1xf32>) -> tensor<1x3xf32>
    %40 = tosa.const_shape  {values = dense<[1, 1, 1, 3]> : tensor<4xindex>} : () -> !tosa.shape<4>
    %41 = tosa.reshape %39, %40 : (tensor<1x3xf32>, !tosa.shape<4>) -> tensor<1x1x1x3xf32>
    %42 = "tosa.const"() <{values = dense<[[[[0.000000e+00, 0.000000e+00, 0.000000e+00]]], [[[-8.000000e+00, -1.000000e+00, 1.000000e+00]]]]> : tensor<2x1x1x3xf32>}> : () -> tensor<2x1x1x3xf32>
    %43 = "tosa.const"() <{values = dense<[0.000000e+00, 3.200000e+00]> : tensor<2xf32>}> : () -> tensor<2xf32>
    %44 = "tosa.const"() <{values = dense<0.000000e+00> : tensor<1xf32>}> : () -> tensor<1xf32>
    %45 = tosa.conv2d %41, %42, %43, %44, %44 {acc_type = f32, dilation = array<i64: 1, 1>, pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 1, 1>} : (tensor<1x1x1x3xf32>, tensor<2x1x1x3xf32>, tensor<2xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x1x1x2xf32>
    %46 = tosa.const_shape  {values = dense<[1, 2]> : tensor<2xindex>} : () -> !tosa.shape<2>
    %47 = tosa.reshape %45, %46 : (tensor<1x1x1x2xf32>, !tosa.shape<2>) -> tensor<1x2xf32>
    %48 = tosa.argmax %47 {axis = 1 : i32} : (tensor<1x2xf32>) -> tensor<1xi64>
    return %48 : tensor<1xi64>
  }
}
