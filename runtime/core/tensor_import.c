/* Safe by construction: a tensor reaches a borrowed description only through a pointer to const. Importing memory
 * fixes the tensor's own copy, so the owner of a borrowed one can still resize and pad it. */
#include "runtime/core/objects.h"

xgraph_status xgraph_tensor_import(xgraph_tensor *tensor, void *memory, size_t bytes)
{
    REQUIRE_NOT_NULL(tensor && memory);
    TRY(tensor_check_import(tensor, memory, bytes));
    tensor_set_memory(tensor, memory, bytes, false);
    return XGRAPH_OK;
}
