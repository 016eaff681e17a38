/* The work-stealing pool, for a context that owns one. xgraph.h describes the public functions of the same names. */
#ifndef RUNTIME_CORE_POOL_H
#define RUNTIME_CORE_POOL_H
#include "runtime/xgraph.h"

xgraph_status pool_create(int threads, xgraph_pool **pool);
void pool_destroy(xgraph_pool *pool);
xgraph_threads pool_threads(xgraph_pool *pool);

#endif
