module {
  func.func @main(%arg0: tensor<1xi64> {tf_saved_model.index_path = ["callee_basic_block_count"]}, %arg1: tensor<1xi64> {tf_saved_model.index_path = ["callee_conditionally_executed_blocks"]}, %arg2: tensor<1xi64> {tf_saved_model.index_path = ["callee_users"]}, %arg3: tensor<1xi64> {tf_saved_model.index_path = ["is_callee_avail_external"]}, %arg4: tensor<1xi64> {tf_saved_model.index_path = ["caller_basic_block_count"]}, %arg5: tensor<1xi64> {tf_saved_model.index_path = ["caller_conditionally_executed_blocks"]}, %arg6: tensor<1xi64> {tf_saved_model.index_path = ["caller_users"]}, %arg7: tensor<1xi64> {tf_saved_model.index_path = ["is_caller_avail_external"]}, %arg8: tensor<1xi64> {tf_saved_model.index_path = ["callsite_height"]}, %arg9: tensor<1xi64> {tf_saved_model.index_path = ["nr_ctant_params"]}, %arg10: tensor<1xi64> {tf_saved_model.index_path = ["constant_args"]}, %arg11: tensor<1xi64> {tf_saved_model.index_path = ["constant_offset_ptr_args"]}, %arg12: tensor<1xi64> {tf_saved_model.index_path = ["callsite_cost"]}, %arg13: tensor<1xi64> {tf_saved_model.index_path = ["last_call_to_static_bonus"]}, %arg14: tensor<1xi64> {tf_saved_model.index_path = ["cost_estimate"]}, %arg15: tensor<1xi64> {tf_saved_model.index_path = ["threshold"]}, %arg16: tensor<1xi64> {tf_saved_model.index_path = ["sroa_savings"]}, %arg17: tensor<1xi64> {tf_saved_model.index_path = ["sroa_losses"]}, %arg18: tensor<1xi64> {tf_saved_model.index_path = ["load_elimination"]}, %arg19: tensor<1xi64> {tf_saved_model.index_path = ["call_penalty"]}, %arg20: tensor<1xi64> {tf_saved_model.index_path = ["call_argument_setup"]}, %arg21: tensor<1xi64> {tf_saved_model.index_path = ["lowered_call_arg_setup"]}, %arg22: tensor<1xi64> {tf_saved_model.index_path = ["jump_table_penalty"]}, %arg23: tensor<1xi64> {tf_saved_model.index_path = ["case_cluster_penalty"]}, %arg24: tensor<1xi64> {tf_saved_model.index_path = ["switch_default_dest_penalty"]}, %arg25: tensor<1xi64> {tf_saved_model.index_path = ["switch_penalty"]}, %arg26: tensor<1xi64> {tf_saved_model.index_path = ["unsimplified_common_instructions"]}, %arg27: tensor<1xi64> {tf_saved_model.index_path = ["num_loops"]}, %arg28: tensor<1xi64> {tf_saved_model.index_path = ["dead_blocks"]}, %arg29: tensor<1xi64> {tf_saved_model.index_path = ["simplified_instructions"]}, %arg30: tensor<1xi64> {tf_saved_model.index_path = ["is_multiple_blocks"]}, %arg31: tensor<1xi64> {tf_saved_model.index_path = ["nested_inlines"]}, %arg32: tensor<1xi64> {tf_saved_model.index_path = ["nested_inline_cost_estimate"]}, %arg33: tensor<1xi32> {tf_saved_model.index_path = ["step_type"]}, %arg34: tensor<1xf32> {tf_saved_model.index_path = ["reward"]}, %arg35: tensor<1xf32> {tf_saved_model.index_path = ["discount"]}) -> (tensor<1xi64> {tf_saved_model.index_path = ["inlining_decision"]}) {
    %0 = "tosa.const"() <{values = dense<0> : tensor<1x1xi64>}> : () -> tensor<1x1xi64>
    %1 = tosa.const_shape  {values = dense<1> : tensor<2xindex>} : () -> !tosa.shape<2>
    %2 = tosa.reshape %arg14, %1 : (tensor<1xi64>, !tosa.shape<2>) -> tensor<1x1xi64>
    %3 = tosa.greater_equal %0, %2 : (tensor<1x1xi64>, tensor<1x1xi64>) -> tensor<1x1xi1>
    %4 = "tosa.const"() <{values = dense<0> : tensor<1x1xi64>}> : () -> tensor<1x1xi64>
    %5 = tosa.const_shape  {values = dense<1> : tensor<2xindex>} : () -> !tosa.shape<2>
    %6 = tosa.reshape %arg3, %5 : (tensor<1xi64>, !tosa.shape<2>) -> tensor<1x1xi64>
    %7 = tosa.greater_equal %4, %6 : (tensor<1x1xi64>, tensor<1x1xi64>) -> tensor<1x1xi1>
    %8 = tosa.logical_and %3, %7 : (tensor<1x1xi1>, tensor<1x1xi1>) -> tensor<1x1xi1>
    %9 = "tosa.const"() <{values = dense<4> : tensor<1x1xi64>}> : () -> tensor<1x1xi64>
    %10 = tosa.const_shape  {values = dense<1> : tensor<2xindex>} : () -> !tosa.shape<2>
    %11 = tosa.reshape %arg29, %10 : (tensor<1xi64>, !tosa.shape<2>) -> tensor<1x1xi64>
    %12 = tosa.greater_equal %9, %11 : (tensor<1x1xi64>, tensor<1x1xi64>) -> tensor<1x1xi1>
    %13 = tosa.logical_and %8, %12 : (tensor<1x1xi1>, tensor<1x1xi1>) -> tensor<1x1xi1>
    %14 = "tosa.const"() <{values = dense<[[0.000000e+00, 2.000000e+01]]> : tensor<1x2xf32>}> : () -> tensor<1x2xf32>
    %15 = "tosa.const"() <{values = dense<15> : tensor<1x1xi64>}> : () -> tensor<1x1xi64>
    %16 = tosa.const_shape  {values = dense<1> : tensor<2xindex>} : () -> !tosa.shape<2>
    %17 = tosa.reshape %arg20, %16 : (tensor<1xi64>, !tosa.shape<2>) -> tensor<1x1xi64>
    %18 = tosa.greater_equal %15, %17 : (tensor<1x1xi64>, tensor<1x1xi64>) -> tensor<1x1xi1>
    %19 = "tosa.const"() <{values = dense<1> : tensor<1x1xi64>}> : () -> tensor<1x1xi64>
    %20 = tosa.const_shape  {values = dense<1> : tensor<2xindex>} : () -> !tosa.shape<2>
    %21 = tosa.reshape %arg6, %20 : (tensor<1xi64>, !tosa.shape<2>) -> tensor<1x1xi64>
    %22 = tosa.greater_equal %19, %21 : (tensor<1x1xi64>, tensor<1x1xi64>) -> tensor<1x1xi1>
    %23 = tosa.logical_and %18, %22 : (tensor<1x1xi1>, tensor<1x1xi1>) -> tensor<1x1xi1>
    %24 = tosa.const_shape  {values = dense<1> : tensor<2xindex>} : () -> !tosa.shape<2>
    %25 = tosa.reshape %arg14, %24 : (tensor<1xi64>, !tosa.shape<2>) -> tensor<1x1xi64>
    %26 = "tosa.const"() <{values = dense<0> : tensor<1x1xi64>}> : () -> tensor<1x1xi64>
    %27 = tosa.greater_equal %25, %26 : (tensor<1x1xi64>, tensor<1x1xi64>) -> tensor<1x1xi1>
    %28 = tosa.logical_and %23, %27 : (tensor<1x1xi1>, tensor<1x1xi1>) -> tensor<1x1xi1>
    %29 = "tosa.const"() <{values = dense<[[2.000000e+01, 0.000000e+00]]> : tensor<1x2xf32>}> : () -> tensor<1x2xf32>
    %30 = "tosa.const"() <{values = dense<4> : tensor<1x1xi64>}> : () -> tensor<1x1xi64>
    %31 = tosa.const_shape  {values = dense<1> : tensor<2xindex>} : () -> !tosa.shape<2>
    %32 = tosa.reshape %arg2, %31 : (tensor<1xi64>, !tosa.shape<2>) -> tensor<1x1xi64>
    %33 = tosa.greater_equal %30, %32 : (tensor<1x1xi64>, tensor<1x1xi64>) -> tensor<1x1xi1>
    %34 = "tosa.const"() <{values = dense<10> : tensor<1x1xi64>}> : () -> tensor<1x1xi64>
    %35 = tosa.const_shape  {values = dense<1> : tensor<2xindex>} : () -> !tosa.shape<2>
    %36 = tosa.reshape %arg14, %35 : (tensor<1xi64>, !tosa.shape<2>) -> tensor<1x1xi64>
    %37 = tosa.greater_equal %34, %36 : (tensor<1x1xi64>, tensor<1x1xi64>) -> tensor<1x1xi1>
    %38 = tosa.logical_and %33, %37 : (tensor<1x1xi1>, tensor<1x1xi1>) -> tensor<1x1xi1>
    %39 = tosa.const_shape  {values = dense<1> : tensor<2xindex>} : () -> !tosa.shape<2>
    %40 = tosa.reshape %arg21, %39 : (tensor<1xi64>, !tosa.shape<2>) -> tensor<1x1xi64>
    %41 = "tosa.const"() <{values = dense<5> : tensor<1x1xi64>}> : () -> tensor<1x1xi64>
    %42 = tosa.greater_equal %40, %41 : (tensor<1x1xi64>, tensor<1x1xi64>) -> tensor<1x1xi1>
    %43 = tosa.logical_and %38, %42 : (tensor<1x1xi1>, tensor<1x1xi1>) -> tensor<1x1xi1>
    %44 = "tosa.const"() <{values = dense<[[0.000000e+00, 2.000000e+01]]> : tensor<1x2xf32>}> : () -> tensor<1x2xf32>
    %45 = "tosa.const"() <{values = dense<2> : tensor<1x1xi64>}> : () -> tensor<1x1xi64>
    %46 = tosa.const_shape  {values = dense<1> : tensor<2xindex>} : () -> !tosa.shape<2>
    %47 = tosa.reshape %arg2, %46 : (tensor<1xi64>, !tosa.shape<2>) -> tensor<1x1xi64>
    %48 = tosa.greater_equal %45, %47 : (tensor<1x1xi64>, tensor<1x1xi64>) -> tensor<1x1xi1>
    %49 = "tosa.const"() <{values = dense<120> : tensor<1x1xi64>}> : () -> tensor<1x1xi64>
    %50 = tosa.const_shape  {values = dense<1> : tensor<2xindex>} : () -> !tosa.shape<2>
    %51 = tosa.reshape %arg14, %50 : (tensor<1xi64>, !tosa.shape<2>) -> tensor<1x1xi64>
    %52 = tosa.greater_equal %49, %51 : (tensor<1x1xi64>, tensor<1x1xi64>) -> tensor<1x1xi1>
    %53 = tosa.logical_and %48, %52 : (tensor<1x1xi1>, tensor<1x1xi1>) -> tensor<1x1xi1>
    %54 = "tosa.const"() <{values = dense<0> : tensor<1x1xi64>}> : () -> tensor<1x1xi64>
    %55 = tosa.const_shape  {values = dense<1> : tensor<2xindex>} : () -> !tosa.shape<2>
    %56 = tosa.reshape %arg3, %55 : (tensor<1xi64>, !tosa.shape<2>) -> tensor<1x1xi64>
    %57 = tosa.greater_equal %54, %56 : (tensor<1x1xi64>, tensor<1x1xi64>) -> tensor<1x1xi1>
    %58 = tosa.logical_and %53, %57 : (tensor<1x1xi1>, tensor<1x1xi1>) -> tensor<1x1xi1>
    %59 = "tosa.const"() <{values = dense<[[0.000000e+00, 2.000000e+01]]> : tensor<1x2xf32>}> : () -> tensor<1x2xf32>
    %60 = "tosa.const"() <{values = dense<10> : tensor<1x1xi64>}> : () -> tensor<1x1xi64>
    %61 = tosa.const_shape  {values = dense<1> : tensor<2xindex>} : () -> !tosa.shape<2>
    %62 = tosa.reshape %arg23, %61 : (tensor<1xi64>, !tosa.shape<2>) -> tensor<1x1xi64>
    %63 = tosa.greater_equal %60, %62 : (tensor<1x1xi64>, tensor<1x1xi64>) -> tensor<1x1xi1>
    %64 = "tosa.const"() <{values = dense<-5> : tensor<1x1xi64>}> : () -> tensor<1x1xi64>
    %65 = tosa.const_shape  {values = dense<1> : tensor<2xindex>} : () -> !tosa.shape<2>
    %66 = tosa.reshape %arg14, %65 : (tensor<1xi64>, !tosa.shape<2>) -> tensor<1x1xi64>
    %67 = tosa.greater_equal %64, %66 : (tensor<1x1xi64>, tensor<1x1xi64>) -> tensor<1x1xi1>
    %68 = tosa.logical_and %63, %67 : (tensor<1x1xi1>, tensor<1x1xi1>) -> tensor<1x1xi1>
    %69 = "tosa.const"() <{values = dense<[[0.000000e+00, 2.000000e+01]]> : tensor<1x2xf32>}> : () -> tensor<1x2xf32>
    %70 = "tosa.const"() <{values = dense<18> : tensor<1x1xi64>}> : () -> tensor<1x1xi64>
    %71 = tosa.const_shape  {values = dense<1> : tensor<2xindex>} : () -> !tosa.shape<2>
    %72 = tosa.reshape %arg5, %71 : (tensor<1xi64>, !tosa.shape<2>) -> tensor<1x1xi64>
    %73 = tosa.greater_equal %70, %72 : (tensor<1x1xi64>, tensor<1x1xi64>) -> tensor<1x1xi1>
    %74 = tosa.const_shape  {values = dense<1> : tensor<2xindex>} : () -> !tosa.shape<2>
    %75 = tosa.reshape %arg16, %74 : (tensor<1xi64>, !tosa.shape<2>) -> tensor<1x1xi64>
    %76 = "tosa.const"() <{values = dense<5> : tensor<1x1xi64>}> : () -> tensor<1x1xi64>
    %77 = tosa.greater_equal %75, %76 : (tensor<1x1xi64>, tensor<1x1xi64>) -> tensor<1x1xi1>
    %78 = tosa.logical_and %73, %77 : (tensor<1x1xi1>, tensor<1x1xi1>) -> tensor<1x1xi1>
    %79 = "tosa.const"() <{values = dense<25> : tensor<1x1xi64>}> : () -> tensor<1x1xi64>
    %80 = tosa.const_shape  {values = dense<1> : tensor<2xindex>} : () -> !tosa.shape<2>
    %81 = tosa.reshape %arg26, %80 : (tensor<1xi64>, !tosa.shape<2>) -> tensor<1x1xi64>
    %82 = tosa.greater_equal %79, %81 : (tensor<1x1xi64>, tensor<1x1xi64>) -> tensor<1x1xi1>
    %83 = tosa.logical_and %78, %82 : (tensor<1x1xi1>, tensor<1x1xi1>) -> tensor<1x1xi1>
    %84 = "tosa.const"() <{values = dense<[[0.000000e+00, 2.000000e+01]]> : tensor<1x2xf32>}> : () -> tensor<1x2xf32>
    %85 = "tosa.const"() <{values = dense<[[2.000000e+01, 0.000000e+00]]> : tensor<1x2xf32>}> : () -> tensor<1x2xf32>
    %86 = tosa.select %83, %84, %85 : (tensor<1x1xi1>, tensor<1x2xf32>, tensor<1x2xf32>) -> tensor<1x2xf32>
    %87 = tosa.select %68, %69, %86 : (tensor<1x1xi1>, tensor<1x2xf32>, tensor<1x2xf32>) -> tensor<1x2xf32>
    %88 = tosa.select %58, %59, %87 : (tensor<1x1xi1>, tensor<1x2xf32>, tensor<1x2xf32>) -> tensor<1x2xf32>
    %89 = tosa.select %43, %44, %88 : (tensor<1x1xi1>, tensor<1x2xf32>, tensor<1x2xf32>) -> tensor<1x2xf32>
    %90 = tosa.select %28, %29, %89 : (tensor<1x1xi1>, tensor<1x2xf32>, tensor<1x2xf32>) -> tensor<1x2xf32>
    %91 = tosa.select %13, %14, %90 : (tensor<1x1xi1>, tensor<1x2xf32>, tensor<1x2xf32>) -> tensor<1x2xf32>
    %92 = tosa.argmax %91 {axis = 1 : i32} : (tensor<1x2xf32>) -> tensor<1xi64>
    return %92 : tensor<1xi64>
  }
}
