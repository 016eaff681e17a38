#include "runtime/onnx/wire.h"

#include "runtime/base/memory.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { VARINT_BYTES = 10, MAX_FIELD_NUMBER = (1 << 29) - 1, MAX_MESSAGE_BYTES = 1 << 30 };

struct header {
    uint64_t number, payload_bytes;
    size_t bytes;
    bool delimited;
};

static bool read_varint(const uint8_t *bytes, size_t available, size_t *position, uint64_t *value)
{
    *value = 0;
    for (int shift = 0; shift < 64 && *position < available; shift += 7) {
        uint8_t byte = bytes[(*position)++];
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

/* A varint's value counts as part of its header. */
static bool read_header(const uint8_t *bytes, size_t available, struct header *header)
{
    uint64_t key, ignored;
    *header = (struct header){0};
    if (!read_varint(bytes, available, &header->bytes, &key) || key >> 3 == 0 || key >> 3 > MAX_FIELD_NUMBER)
        return false;
    header->number = key >> 3;
    switch (key & 7) {
    case PROTOBUF_C_WIRE_TYPE_VARINT:
        return read_varint(bytes, available, &header->bytes, &ignored);
    case PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED:
        header->delimited = true;
        return read_varint(bytes, available, &header->bytes, &header->payload_bytes);
    case PROTOBUF_C_WIRE_TYPE_32BIT:
        header->payload_bytes = 4;
        return true;
    case PROTOBUF_C_WIRE_TYPE_64BIT:
        header->payload_bytes = 8;
        return true;
    default:
        return false;
    }
}

static xgraph_status malformed(uint64_t offset)
{
    return FAIL(XGRAPH_INVALID_MODEL, "the file is cut off or is not ONNX data (at byte %" PRIu64 ")", offset);
}

xgraph_status wire_next(struct extent *message, struct wire_field *field)
{
    uint8_t bytes[2 * VARINT_BYTES];
    size_t available = MIN(sizeof bytes, message->bytes);
    TRY(file_read(message->file, message->offset, available, bytes));
    struct header header;
    if (!read_header(bytes, available, &header) || header.payload_bytes > message->bytes - header.bytes)
        return malformed(message->offset);
    *field = (struct wire_field){
        header.number, header.delimited, {message->file, message->offset + header.bytes, header.payload_bytes}};
    message->offset += header.bytes + header.payload_bytes;
    message->bytes -= header.bytes + header.payload_bytes;
    return XGRAPH_OK;
}

/* protobuf-c recurses with no limit, so a deeply nested message would overflow the stack. */
static bool is_well_formed(const uint8_t *bytes, size_t count, const ProtobufCMessageDescriptor *descriptor, int depth)
{
    if (depth > WIRE_MAX_DEPTH)
        return false;
    while (count) {
        struct header header;
        if (!read_header(bytes, count, &header) || header.payload_bytes > count - header.bytes)
            return false;
        const ProtobufCFieldDescriptor *field = protobuf_c_message_descriptor_get_field(descriptor, header.number);
        if (field && field->type == PROTOBUF_C_TYPE_MESSAGE &&
            !is_well_formed(bytes + header.bytes, header.payload_bytes, field->descriptor, depth + 1))
            return false;
        bytes += header.bytes + header.payload_bytes;
        count -= header.bytes + header.payload_bytes;
    }
    return true;
}

static xgraph_status read_around(struct extent message, struct extent gap, uint8_t *bytes)
{
    size_t before = gap.offset - message.offset;
    TRY(file_read(message.file, message.offset, before, bytes));
    return file_read(message.file, gap.offset + gap.bytes, message.bytes - before - gap.bytes, bytes + before);
}

xgraph_status wire_decode(struct extent message, const struct extent *left_out,
                          const ProtobufCMessageDescriptor *descriptor, ProtobufCMessage **decoded)
{
    struct extent gap = left_out ? *left_out : (struct extent){.offset = message.offset};
    size_t count = message.bytes - gap.bytes;
    REQUIRE(count <= MAX_MESSAGE_BYTES, XGRAPH_UNSUPPORTED, "a %s is over the limit of 1 GiB", descriptor->short_name);
    uint8_t *bytes = malloc(count + 1);
    REQUIRE_MEMORY(bytes);
    xgraph_status status = read_around(message, gap, bytes);
    *decoded = NULL;
    if (!status && is_well_formed(bytes, count, descriptor, 1))
        *decoded = protobuf_c_message_unpack(descriptor, NULL, count, bytes);
    free(bytes);
    TRY(status);
    REQUIRE_MODEL(*decoded, "the %s at byte %" PRIu64 " is malformed, or nested over %d deep", descriptor->short_name,
                  message.offset, WIRE_MAX_DEPTH);
    return XGRAPH_OK;
}

void wire_free(ProtobufCMessage *decoded)
{
    if (decoded)
        protobuf_c_message_free_unpacked(decoded, NULL);
}

ProtobufCBinaryData wire_newer_string(const ProtobufCMessage *message, uint32_t number)
{
    const ProtobufCFieldDescriptor *known = protobuf_c_message_descriptor_get_field(message->descriptor, number);
    const char *text = or_empty(known ? *(const char *const *)((const char *)message + known->offset) : NULL);
    for (unsigned i = 0; i < message->n_unknown_fields; i++) {
        const ProtobufCMessageUnknownField *field = &message->unknown_fields[i];
        size_t start = 0;
        if (field->tag == number && field->wire_type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED &&
            read_varint(field->data, field->len, &start, &(uint64_t){0}))
            return (ProtobufCBinaryData){field->len - start, field->data + start};
    }
    return (ProtobufCBinaryData){strlen(text), (uint8_t *)text};
}
