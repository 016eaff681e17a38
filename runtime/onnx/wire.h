/* Steps through the fields of a protobuf message that is still in its file. protobuf-c decodes only the small
 * messages that are picked out this way: given a whole model, it would copy every weight. */
#ifndef RUNTIME_ONNX_WIRE_H
#define RUNTIME_ONNX_WIRE_H
#include "runtime/base/file.h"

#include <protobuf-c/protobuf-c.h>

enum { WIRE_MAX_DEPTH = 32 };

struct wire_field {
    uint32_t number;
    bool delimited;
    struct extent payload;
};

/* Takes the first field off `message`, which must not be empty. */
xgraph_status wire_next(struct extent *message, struct wire_field *field);
/* Decodes `message` without the bytes of `left_out` (which may be NULL). Free it with wire_free. */
xgraph_status wire_decode(struct extent message, const struct extent *left_out,
                          const ProtobufCMessageDescriptor *descriptor, ProtobufCMessage **decoded);
void wire_free(ProtobufCMessage *decoded);
/* A string field that the onnx.proto of the build may be too old to have. It is empty if it is absent. */
ProtobufCBinaryData wire_newer_string(const ProtobufCMessage *message, uint32_t number);

/* protobuf-c gives NULL for a string that is absent. */
static inline const char *or_empty(const char *text)
{
    return text ? text : "";
}

#endif
