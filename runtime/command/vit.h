/* A vision transformer with seeded weights, built through xgraph.h alone, so that test programs can link it too. */
#ifndef RUNTIME_COMMAND_VIT_H
#define RUNTIME_COMMAND_VIT_H
#include "runtime/xgraph.h"

struct vit_size {
    int64_t image, patch, width, heads, layers, classes;
};

/* ViT-Ti/16 */
#define VIT_TINY ((struct vit_size){.image = 224, .patch = 16, .width = 192, .heads = 3, .layers = 12, .classes = 1000})

/* The graph takes "image", float32[1, 3, image, image], and gives "logits", float32[1, classes]. */
xgraph_status vit_build(struct vit_size size, xgraph_graph **graph);

#endif
