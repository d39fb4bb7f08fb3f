module {
  func.func @kern(%arg0: i32, %arg1: memref<128x128xf32, #tpu.memory_space<vmem>>, %arg2: memref<128x128xf32, #tpu.memory_space<vmem>>, %arg3: memref<128x128xf32, #tpu.memory_space<vmem>>, %arg4: memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>, %arg5: memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) attributes {dimension_semantics = [#tpu.dimension_semantics<arbitrary>], iteration_bounds = array<i64: 4>, scalar_prefetch = 0 : i64, scratch_operands = 2 : i64, tpu.core_type = #tpu.core_type<tc>, window_params = [{transform_indices = @transform_0, window_bounds = array<i64: 128, 128>}, {transform_indices = @transform_1, window_bounds = array<i64: 128, 128>}, {transform_indices = @transform_2, window_bounds = array<i64: 128, 128>}]} {
    %cst = arith.constant dense<0xFF800000> : vector<128xf32>
    %cst_0 = arith.constant dense<0.000000e+00> : vector<128x128xf32>
    %c0 = arith.constant 0 : index
    %c1_i32 = arith.constant 1 : i32
    %c0_i32 = arith.constant 0 : i32
    %c5_i32 = arith.constant 5 : i32
    scf.for %arg6 = %c0_i32 to %c5_i32 step %c1_i32  : i32 {
      %1 = vector.load %arg3[%c0, %c0] : memref<128x128xf32, #tpu.memory_space<vmem>>, vector<128x128xf32>
      %2 = vector.load %arg1[%c0, %c0] : memref<128x128xf32, #tpu.memory_space<vmem>>, vector<128x128xf32>
      %3 = vector.load %arg2[%c0, %c0] : memref<128x128xf32, #tpu.memory_space<vmem>>, vector<128x128xf32>
      %4 = tpu.matmul %2, %3, %cst_0 {dimension_numbers = #tpu.dot_dimension_numbers<[1], [0], [0], [1], [0, 0, 1, 1], [], []>, transpose_lhs_hint = false} : vector<128x128xf32>, vector<128x128xf32>, vector<128x128xf32> -> vector<128x128xf32>
      %5 = arith.addf %1, %4 : vector<128x128xf32>
      tpu.vector_store %arg3[%c0, %c0], %5 {strides = array<i32>} : memref<128x128xf32, #tpu.memory_space<vmem>>, vector<128x128xf32>, 
    }
    %0 = arith.cmpi eq, %arg0, %c0_i32 : i32
    scf.if %0 {
      %1 = vector.load %arg3[%c0, %c0] : memref<128x128xf32, #tpu.memory_space<vmem>>, vector<128x128xf32>
      %2 = vector.load %arg3[%c0, %c0] : memref<128x128xf32, #tpu.memory_space<vmem>>, vector<128x128xf32>
      %3 = vector.multi_reduction <maximumf>, %2, %cst [1] : vector<128x128xf32> to vector<128xf32>
      %4 = vector.shape_cast %3 : vector<128xf32> to vector<128x1xf32>
      %5 = vector.broadcast %4 : vector<128x1xf32> to vector<128x128xf32>
      %6 = arith.subf %1, %5 : vector<128x128xf32>
      tpu.vector_store %arg3[%c0, %c0], %6 {strides = array<i32>} : memref<128x128xf32, #tpu.memory_space<vmem>>, vector<128x128xf32>, 
    }
    tpu.enqueue_dma source(%arg1 : memref<128x128xf32, #tpu.memory_space<vmem>>) target(%arg3 : memref<128x128xf32, #tpu.memory_space<vmem>>) source_semaphore(%arg4 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) target_semaphore(%arg5 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) device_id(%c1_i32)
    tpu.wait_dma2 semaphore(%arg4 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) src(%arg3 : memref<128x128xf32, #tpu.memory_space<vmem>>) dst(%arg1 : memref<128x128xf32, #tpu.memory_space<vmem>>) device_id(%c0_i32) core_id(%c0_i32)
    tpu.wait_dma2 semaphore(%arg5 : memref<!tpu.dma_semaphore, #tpu.memory_space<semaphore_mem>>) src(%arg1 : memref<128x128xf32, #tpu.memory_space<vmem>>) dst(%arg3 : memref<128x128xf32, #tpu.memory_space<vmem>>) device_id(%c1_i32)
    return
  }
  func.func @transform_0(%arg0: i32) -> (i32, i32) {
    %c0_i32 = arith.constant 0 : i32
    return %arg0, %c0_i32 : i32, i32
  }
  func.func @transform_1(%arg0: i32) -> (i32, i32) {
    %c0_i32 = arith.constant 0 : i32
    return %arg0, %c0_i32 : i32, i32
  }
  func.func @transform_2(%arg0: i32) -> (i32, i32) {
    %c0_i32 = arith.constant 0 : i32
    return %arg0, %c0_i32 : i32, i32
  }
}

