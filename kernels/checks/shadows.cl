/* Races, and what was read and written. XS_TAKES_TURNS says whether the work-items of a group run one after another,
 * and XS_IS_LARGE that the kernel has so many accesses that long checks in line would be slow to compile. */

/* A shadow word is the last access to its granule that matters. From the lowest bit: what it did, who else did the
 * same, whether the granule has been written, a hash of the value, the site, the work-item's index in its group, how
 * many barriers that had passed, and in as many bits as there are groups, the group. */
#define XS_READ 0UL
#define XS_PEEK 1UL /* a read that an atomic operation follows up */
#define XS_ATOMIC 2UL
#define XS_WRITE 3UL
#define XS_ACTION 3UL
#define XS_SEVERAL_ITEMS 4UL
#define XS_SEVERAL_GROUPS 8UL
#define XS_DEFINED 16UL
#define XS_HASH_SHIFT 5
#define XS_HASH (255UL << XS_HASH_SHIFT) /* 0 equals any value. With no XS_DEFINED, all ones mark a stale copy */
#define XS_SITE_SHIFT 13
#define XS_INDEX_SHIFT 24
#define XS_INDEX_MASK (((1UL << XS_ITEM_BITS) - 1) << XS_INDEX_SHIFT)
#define XS_EPOCH_SHIFT (XS_INDEX_SHIFT + XS_ITEM_BITS)
#define XS_EPOCH_AND_GROUP (~0UL << XS_EPOCH_SHIFT)
#define XS_MOST_GROUP_BITS 26

/* Barriers order this access with all writes, or the kernel does by means of its own. So it races with nothing. */
#define XS_ORDERED (1U << 31)
#define XS_REPLACES (1U << 30)   /* an atomic operation that does not depend on the old value */
#define XS_MAY_CHANGE (1U << 29) /* the kernel has a write through the same argument */
#define XS_WHAT(action, site) ((uint)(action) | (site) << 2)
#define XS_SITE_OF(what) ((what) >> 2 & ((1 << XS_SITE_BITS) - 1))

#define XS_BEGIN_SHADOWS           \
    const ulong xs_item = XS_ITEM; \
    const uint xs_group_bits = 64 - clz((ulong)(get_num_groups(0) * get_num_groups(1) * get_num_groups(2) - 1) | 1)
#define XS_CLEAR_LOCAL_SHADOW                                    \
    XS_EACH_FROM(word, XS_INDEX(get_local_size), xs_local_words) \
    xs_local[word] = 0;                                          \
    barrier(CLK_LOCAL_MEM_FENCE)

XS_INLINE ulong xs_hash(const __private uchar *value, uint bytes)
{
    typedef uint __attribute__((may_alias)) word;
    uint hash = bytes >= 4 ? *(const __private word *)value : bytes == 2 ? value[0] | value[1] << 8 : value[0];
    for (uint at = 4; at < bytes; at += 4)
        hash = rotate(hash * 0x85ebca6bU, 13U) + *(const __private word *)(value + at);
    return (ulong)max((hash ^ hash >> 16) * 0x9e3779b1U >> 24, 1U) << XS_HASH_SHIFT;
}

XS_INLINE ulong xs_stamp(uint what, ulong item, ulong epoch)
{
    return (what & XS_ACTION) | (ulong)min(XS_SITE_OF(what), (uint)XS_LAST_SHADOW_SITE) << XS_SITE_SHIFT |
           (item << XS_INDEX_SHIFT & XS_INDEX_MASK) | epoch << XS_EPOCH_SHIFT;
}

/* The word after the access `now`, or 0 if that races with `old`. `group` has the bits of a word that name one. */
XS_INLINE ulong xs_next(ulong old, ulong now, ulong group)
{
    ulong action = now & XS_ACTION, before = old & XS_ACTION, differs = old ^ now;
    ulong fresh = action != XS_WRITE ? now | (old & (XS_DEFINED | XS_HASH)) : now;
    bool is_other_group = (differs & group) || (old & XS_SEVERAL_GROUPS);
    bool has_lost_count = !(~(now | group) & XS_EPOCH_AND_GROUP);
    if (!(old >> XS_SITE_SHIFT) || (!is_other_group && ((differs & XS_EPOCH_AND_GROUP) || has_lost_count)))
        return fresh;
    if (!is_other_group && !(differs & XS_INDEX_MASK) && !(old & XS_SEVERAL_ITEMS))
        return action < before ? old : fresh;
    ulong several = XS_SEVERAL_ITEMS | (is_other_group ? XS_SEVERAL_GROUPS : 0);
    bool is_equal = !(differs & XS_HASH) || !(old & XS_HASH) || !(now & XS_HASH) || !(old & now & XS_DEFINED);
    if (action == XS_WRITE) {
        /* Groups may each fill the same table, and read it. */
        bool repeats = before == XS_WRITE || (before <= XS_PEEK && is_other_group && (old & XS_DEFINED));
        return repeats && is_equal ? (before == XS_WRITE ? old : now) | several : 0;
    }
    if (before == XS_WRITE) /* one of several who wrote the same value may read it */
        return action <= XS_PEEK && (old & XS_SEVERAL_ITEMS) ? old | several : 0;
    if (action + before == XS_READ + XS_ATOMIC && action != before)
        return 0;
    return (action > before || (action == before && !(old & XS_SEVERAL_ITEMS)) ? fresh : old) | several;
}

XS_APART void xs_race(__global uchar *scratch, uint what, ulong old, long offset, ulong item, ulong other_group)
{
    xs_fault(scratch, XS_RACE, XS_SITE_OF(what), old >> XS_SITE_SHIFT & XS_LAST_SHADOW_SITE, offset, item,
             other_group << XS_ITEM_BITS | (old & XS_INDEX_MASK) >> XS_INDEX_SHIFT);
}

#define XS_WAS_COPIED ((1U << XS_STALE_OFFSET_BITS) - 1)

/* What XS_STALE would say of a read that has found these bits in its granules' words, or 0 if one has a value. */
XS_INLINE uint xs_staleness(ulong found, uint what, long offset)
{
    if ((found & XS_DEFINED) || XS_SITE_OF(what) >> (32 - XS_STALE_OFFSET_BITS))
        return 0;
    return XS_SITE_OF(what) << XS_STALE_OFFSET_BITS |
           (found & XS_HASH ? XS_WAS_COPIED : min((uint)offset, XS_WAS_COPIED - 1));
}

/* Returns the staleness of what is read. `stale` is that of a value that is written. */
XS_APART uint xs_local_slowly(__global uchar *scratch, __local ulong *shadow, uint shift, uint what, long offset,
                              ulong bytes, ulong item, uint epoch, const __private uchar *value, uint stale)
{
    if ((offset | bytes) & ((1 << shift) - 1))
        xs_fault(scratch, XS_MISALIGNED, XS_SITE_OF(what), 0, offset, item, 0);
    if (stale && (stale & XS_WAS_COPIED) != XS_WAS_COPIED)
        xs_fault(scratch, XS_STALE_COPY, stale >> XS_STALE_OFFSET_BITS, 0, stale & XS_WAS_COPIED, item, 0);
    ulong stamp = xs_stamp(what, item, epoch), found = 0;
    for (ulong at = 0; at < bytes; at += 1 << shift) {
        volatile __local ulong *word = shadow + ((offset + at) >> shift);
        ulong now = stamp, old = *word;
        if ((what & XS_ACTION) == XS_WRITE || (what & XS_REPLACES))
            now |= stale ? XS_HASH : XS_DEFINED | (value ? xs_hash(value + at, 1 << shift) : 0);
        for (;;) {
            ulong next = what & XS_ORDERED ? old : xs_next(old, now, 0);
            if (!next && !(what & XS_ORDERED)) {
                xs_race(scratch, what, old, offset + at, item, item >> XS_ITEM_BITS);
                next = old;
            }
            next |= now & XS_DEFINED;
#if XS_TAKES_TURNS
            *word = next;
            break;
#else
            ulong seen = next == old ? old : atom_cmpxchg(word, old, next);
            if (seen == old)
                break;
            old = seen;
#endif
        }
        found |= old;
    }
    return xs_staleness(found, what, offset);
}

/* Most reads are ordered, or find that several have read the same since the last barrier. */
XS_INLINE uint xs_local_inline(__global uchar *scratch, __local ulong *shadow, uint shift, uint what, long offset,
                               ulong bytes, bool applies, ulong item, uint epoch, const __private uchar *value,
                               uint stale)
{
    if (!applies)
        return 0;
    if ((what & XS_ACTION) == XS_READ && bytes && !((offset | bytes) & ((1 << shift) - 1))) {
        ulong first = shadow[offset >> shift];
        if ((what & XS_ORDERED) && (bytes == 1 << shift || (first & XS_DEFINED)))
            return xs_staleness(first, what, offset);
        if (bytes == 1 << shift && (first & (XS_EPOCH_AND_GROUP | XS_ACTION | XS_SEVERAL_ITEMS | XS_DEFINED)) ==
                                       ((ulong)epoch << XS_EPOCH_SHIFT | XS_SEVERAL_ITEMS | XS_DEFINED))
            return 0;
    }
    return xs_local_slowly(scratch, shadow, shift, what, offset, bytes, item, epoch, value, stale);
}

XS_APART uint xs_local_apart(__global uchar *scratch, __local ulong *shadow, uint shift, uint what, long offset,
                             ulong bytes, bool applies, ulong item, uint epoch, const __private uchar *value,
                             uint stale)
{
    return xs_local_inline(scratch, shadow, shift, what, offset, bytes, applies, item, epoch, value, stale);
}
#define XS_LOCAL(way, first_word, shift, what, offset, bytes, applies, value, stale)                                   \
    xs_local_##way(xs_scratch, xs_local + (first_word), shift, what, offset, bytes, (applies) & (xs_local_words != 0), \
                   xs_item, xs_epoch, value, stale)

#define XS_PART(type, layout, shift) \
    ((volatile __global type *)(scratch + ((layout) >> (shift)&XS_PLACE_MASK) * XS_BLOCK_BYTES))

/* XS_WAS_READ for `count` granules of one word. */
XS_INLINE uint xs_read_marks(uint first, uint count)
{
    return 0x55555555U >> (32 - 2 * count) << 2 * first;
}

XS_INLINE bool xs_reads(uint what)
{
    return (what & XS_ACTION) != XS_WRITE && !(what & XS_REPLACES);
}

XS_INLINE uint xs_missing_marks(uint old, uint marks, uint what)
{
    return ((xs_reads(what) ? marks & ~(old >> 1) : 0) | ((what & XS_ACTION) >= XS_ATOMIC ? marks << 1 : 0)) & ~old;
}

XS_INLINE void xs_mark(__global uchar *scratch, ulong layout, uint what, long offset, ulong bytes, ulong item)
{
    const uint shift = layout & XS_GRANULE_MASK;
    for (ulong first = offset >> shift, end = (offset + bytes) >> shift, count; first < end; first += count) {
        volatile __global uint *word = XS_PART(uint, layout, XS_MARKS_SHIFT) + first / XS_MARKS_PER_WORD;
        count = min(end - first, XS_MARKS_PER_WORD - first % XS_MARKS_PER_WORD);
        uint old = *word, marks = xs_read_marks(first % XS_MARKS_PER_WORD, count);
        uint missing = xs_missing_marks(old, marks, what);
        if (missing)
            atomic_or(word, missing);
        if ((layout & XS_WRITE_ONLY) && xs_reads(what) && (marks & ~(old >> 1)))
            xs_fault(scratch, XS_WRITE_ONLY_READ, XS_SITE_OF(what), 0, offset, item, 0);
    }
}

XS_INLINE ulong xs_global_stamp(uint what, ulong item, uint epoch, uint group_bits)
{
    ulong last_epoch = ~0UL >> group_bits >> XS_EPOCH_SHIFT, group = item >> XS_ITEM_BITS;
    return xs_stamp(what, item, min((ulong)epoch, last_epoch)) | group << (64 - group_bits);
}

XS_INLINE bool xs_is_own(ulong old, ulong now)
{
    return old && !((old ^ (now & ~XS_SEVERAL_ITEMS)) & (~0UL << XS_INDEX_SHIFT | XS_SEVERAL_ITEMS));
}

/* Puts `next` in place of `old`, and returns what was there. A write after its own read needs no atomic operation:
 * whoever gets in between races with one of the two, so nothing sound is lost. */
XS_INLINE ulong xs_replace(volatile __global ulong *word, ulong old, ulong next)
{
    if ((next & XS_ACTION) != XS_WRITE || (old & (XS_ACTION | XS_DEFINED)) || !xs_is_own(old, next))
        return atom_cmpxchg(word, old, next);
    *word = next;
    return old;
}

XS_APART void xs_global_slowly(__global uchar *scratch, ulong layout, uint what, long offset, ulong bytes, ulong item,
                               uint epoch, uint group_bits, const __private uchar *value)
{
    const uint shift = layout & XS_GRANULE_MASK;
    if ((offset | bytes) & ((1 << shift) - 1))
        xs_fault(scratch, XS_MISALIGNED, XS_SITE_OF(what), 0, offset, item, 0);
    if (layout >> XS_MARKS_SHIFT)
        xs_mark(scratch, layout, what, offset, bytes, item);
    if (!(layout >> XS_SHADOW_SHIFT & XS_PLACE_MASK) || (what & XS_ORDERED))
        return;
    if (group_bits > XS_MOST_GROUP_BITS) {
        xs_fault(scratch, XS_TOO_MANY_GROUPS, 0, 0, 0, item, 0);
        return;
    }
    ulong group = ~0UL << (64 - group_bits);
    ulong stamp = xs_global_stamp(what, item, epoch, group_bits);
    for (ulong at = 0; at < bytes; at += 1 << shift) {
        volatile __global ulong *word = XS_PART(ulong, layout, XS_SHADOW_SHIFT) + ((offset + at) >> shift);
        ulong now = stamp;
        if ((what & XS_ACTION) >= XS_ATOMIC)
            now |= XS_DEFINED | (value ? xs_hash(value + at, 1 << shift) : 0);
        for (ulong old = *word, seen;; old = seen) {
            ulong next = xs_next(old, now, group);
            if (!next)
                xs_race(scratch, what, old, offset + at, item, old >> (64 - group_bits));
            if (!next || next == old || (seen = xs_replace(word, old, next)) == old)
                break;
        }
    }
}

/* Whether this is all that a plain access to one granule needs: it is the first there, or follows its work-item's own. */
XS_INLINE bool xs_claim(volatile __global ulong *word, ulong now)
{
    ulong old = *word;
    if ((now & XS_ACTION) == XS_READ)
        return xs_is_own(old, now) || (!old && !atom_cmpxchg(word, 0UL, now));
    return (!old || xs_is_own(old, now)) && xs_replace(word, old, now) == old;
}

/* The common accesses, in few instructions once `shift`, `what` and `bytes` are constants. False if there is more to do. */
XS_INLINE bool xs_global_quickly(__global uchar *scratch, ulong layout, uint shift, uint what, long offset, ulong bytes,
                                 ulong item, uint epoch, uint group_bits, const __private uchar *value)
{
    const bool writes = (what & XS_ACTION) == XS_WRITE, has_shadow = layout >> XS_SHADOW_SHIFT & XS_PLACE_MASK;
    const ulong granule = (ulong)offset >> shift, count = bytes >> shift, first = granule % XS_MARKS_PER_WORD;
    if ((!writes && (what & XS_ACTION) != XS_READ) || !count || (count > 1 && first + count > XS_MARKS_PER_WORD) ||
        ((offset | bytes) & ((1 << shift) - 1)) || !(layout >> XS_MARKS_SHIFT) ||
        (layout & (writes ? XS_GRANULE_MASK : XS_GRANULE_MASK | XS_WRITE_ONLY)) != shift)
        return false;
    if (what & XS_MAY_CHANGE) {
        ulong now = xs_global_stamp(what, item, epoch, group_bits);
        now |= writes ? XS_DEFINED | (value ? xs_hash(value, 1 << shift) : 0) : 0;
        if (XS_IS_LARGE || count > 1 || !has_shadow || (what & XS_ORDERED) || group_bits > XS_MOST_GROUP_BITS ||
            !xs_claim(XS_PART(ulong, layout, XS_SHADOW_SHIFT) + granule, now))
            return false;
    } else if (has_shadow) {
        return false;
    }
    /* Where nothing is written, an old copy from a GPU's cache costs only a needless atomic operation. */
    volatile __global uint *word = XS_PART(uint, layout, XS_MARKS_SHIFT) + granule / XS_MARKS_PER_WORD;
    uint old = what & XS_MAY_CHANGE ? *word : *(const __global uint *)word;
    uint missing = xs_missing_marks(old, xs_read_marks(first, count), what);
    if (missing && !XS_IS_LARGE)
        atomic_or(word, missing);
    return !missing || !XS_IS_LARGE;
}

XS_INLINE void xs_global_inline(__global uchar *scratch, ulong layout, uint shift, uint what, long offset, ulong bytes,
                                bool applies, ulong item, uint epoch, uint group_bits, const __private uchar *value)
{
    if (XS_LIKELY(applies) &&
        !XS_LIKELY(xs_global_quickly(scratch, layout, shift, what, offset, bytes, item, epoch, group_bits, value)) &&
        layout >> XS_SHADOW_SHIFT)
        xs_global_slowly(scratch, layout, what, offset, bytes, item, epoch, group_bits, value);
}

XS_APART void xs_global_apart(__global uchar *scratch, ulong layout, uint shift, uint what, long offset, ulong bytes,
                              bool applies, ulong item, uint epoch, uint group_bits, const __private uchar *value)
{
    xs_global_inline(scratch, layout, shift, what, offset, bytes, applies, item, epoch, group_bits, value);
}
#define XS_GLOBAL(way, layout, shift, what, offset, bytes, applies, value) \
    xs_global_##way(xs_scratch, layout, shift, what, offset, bytes, applies, xs_item, xs_epoch, xs_group_bits, value)
