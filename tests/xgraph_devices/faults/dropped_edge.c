/* The second node that follows node 0 loses that edge. */
#include "runtime/recording/recording.h"

xgraph_status __real_recording_derive_edges(xgraph_recording *recording);

xgraph_status __wrap_recording_derive_edges(xgraph_recording *recording)
{
    TRY(__real_recording_derive_edges(recording));
    int followers = 0;
    for (struct node_record *node = recording->nodes; node < recording->nodes + recording->node_count; node++)
        if (node->before_count && node->before[node->before_count - 1] == 0 && ++followers == 2)
            node->before_count--;
    return XGRAPH_OK;
}
