/* In place of runtime/core/tensor_import.c. The fault: importing fixes the description, also a borrowed one. */
#include "runtime/core/objects.h"

xgraph_status xgraph_tensor_import(xgraph_tensor *tensor, void *memory, size_t bytes)
{
    REQUIRE_NOT_NULL(tensor && memory);
    TRY(tensor_check_import(tensor, memory, bytes));
    tensor_set_memory(tensor, memory, bytes, false);
    ((xgraph_desc *)tensor->desc)->fixed = true; /* fault */
    return XGRAPH_OK;
}
