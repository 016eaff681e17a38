/* What every twin calls. XS_TELLS_HOST says whether the scratch buffer is host memory, which the host reads at any time.
 * Functions that are not inlined ask for no work-item's id, or PoCL would inline them. */
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
#ifdef cl_khr_fp16
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#endif
#ifdef cl_khr_int64_base_atomics
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#endif
#ifdef cl_khr_int64_extended_atomics
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
#endif
#ifdef cl_khr_3d_image_writes
#pragma OPENCL EXTENSION cl_khr_3d_image_writes : enable
#endif
#ifdef cl_khr_subgroups
#pragma OPENCL EXTENSION cl_khr_subgroups : enable
#endif

#define XS_APART __attribute__((noinline))
#define XS_INLINE __attribute__((always_inline))

#if __OPENCL_C_VERSION__ >= 200
#define XS_SIZE(axis) get_enqueued_local_size(axis)
#else
#define XS_SIZE(axis) get_local_size(axis)
#endif
#define XS_INDEX(size) (get_local_id(0) + size(0) * (get_local_id(1) + size(1) * get_local_id(2)))
#define XS_GROUP (get_group_id(0) + get_num_groups(0) * (get_group_id(1) + get_num_groups(1) * get_group_id(2)))
#define XS_ITEM (XS_GROUP << XS_ITEM_BITS | XS_INDEX(XS_SIZE))
#define XS_GROUP_SIZE (get_local_size(0) * get_local_size(1) * get_local_size(2))
#define XS_EACH_FROM(index, first, count) for (ulong index = (first); index < (count); index += XS_GROUP_SIZE)

/* Written so that all but one comparison leave a loop. */
#define XS_FITS(offset, bytes, size) ((ulong)(offset) < ((size) >= (bytes) ? (size) - (bytes) + 1 : 0))

/* A work-item keeps its first bad access in one word: the site, and the offset. */
#define XS_OFFSET_BITS (64 - XS_SITE_BITS)
#define XS_BAD(site, offset) ((ulong)(site) << XS_OFFSET_BITS | ((ulong)(offset) & ((1UL << XS_OFFSET_BITS) - 1)))
#define XS_CHECK(fits, site, offset) xs_bad = (fits) | (xs_bad != 0) ? xs_bad : XS_BAD(site, offset)
#define XS_LIKELY(condition) __builtin_expect(condition, 1)
#define XS_CHECK_BY_BRANCH(fits, site, offset) \
    if (!XS_LIKELY(fits))                      \
    XS_CHECK(false, site, offset)
#define XS_EITHER(first, second) ((first) ? (first) : (second))

/* The first fault of each kind at each site is kept. */
XS_APART void xs_fault(__global uchar *scratch, uint kind, uint site, uint other_site, long offset, ulong item,
                       ulong other_item)
{
    uint tag = kind << XS_SITE_BITS | site;
    for (uint tries = 0; tries < XS_FAULTS; tries++) {
        __global struct xs_fault *fault = ((__global struct xs_report *)scratch)->faults + (tag + tries) % XS_FAULTS;
        uint seen = *(volatile __global uint *)&fault->tag;
        /* Not every device has atomics on host memory. Without them, two faults at once may mix their numbers. */
        if (!seen && (XS_TELLS_HOST || !(seen = atomic_cmpxchg((volatile __global uint *)&fault->tag, 0, tag)))) {
            fault->other_site = other_site;
            fault->offset = offset;
            fault->item = item;
            fault->other_item = other_item;
#if XS_TELLS_HOST
            mem_fence(CLK_GLOBAL_MEM_FENCE);
            *(volatile __global uint *)&fault->tag = tag;
#endif
            return;
        }
        if (seen == tag)
            return;
    }
}

XS_APART void xs_finish(__global uchar *scratch, ulong bad, uint stale, ulong item, uint width, uint height, uint depth)
{
    __global struct xs_report *report = (__global struct xs_report *)scratch;
    if (bad)
        xs_fault(scratch, XS_OUTSIDE, bad >> XS_OFFSET_BITS, 0, (long)(bad << XS_SITE_BITS) >> XS_SITE_BITS, item, 0);
    else if (stale)
        xs_fault(scratch, XS_STALE, stale >> XS_STALE_OFFSET_BITS, 0, stale & ((1 << XS_STALE_OFFSET_BITS) - 1), item,
                 0);
    else if (item || XS_TELLS_HOST)
        return;
    report->group_size[0] = width;
    report->group_size[1] = height;
    report->group_size[2] = depth;
}
#define XS_FINISH xs_finish(xs_scratch, xs_bad, xs_stale, XS_ITEM, XS_SIZE(0), XS_SIZE(1), XS_SIZE(2))

/* Where work-items may disagree about a barrier, each barrier and the kernel's end lead to one meeting, with the
 * barrier's site or 0 in xs_waits_at. Those who are done keep coming, until all are. */
XS_APART uint xs_at_start(ulong item)
{
    return ~0U - (item & 1); /* no site, and nothing that a compiler can foresee */
}

XS_APART void xs_vote(volatile __local uint *vote, uint waits_at)
{
    if (waits_at)
        *vote = waits_at;
}

XS_APART void xs_count_vote(__global uchar *scratch, volatile __local uint *next, uint winner, uint waits_at,
                            ulong item)
{
    if (!(item & ((1 << XS_ITEM_BITS) - 1)))
        *next = 0;
    if (XS_CHECKS_ALL && winner != waits_at)
        xs_fault(scratch, XS_DIVERGENCE, winner, waits_at, 0, item, 0);
}
#define XS_BEGIN_MEETINGS                               \
    __local uint xs_votes[2];                           \
    uint xs_waits_at = xs_at_start(XS_ITEM), xs_winner; \
    xs_votes[0] = 0;                                    \
    barrier(CLK_LOCAL_MEM_FENCE)
#define XS_MEET                                                                          \
    xs_vote(xs_votes + xs_epoch % 2, xs_waits_at);                                       \
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);                                 \
    xs_winner = xs_votes[xs_epoch++ % 2];                                                \
    xs_count_vote(xs_scratch, xs_votes + xs_epoch % 2, xs_winner, xs_waits_at, XS_ITEM); \
    barrier(CLK_LOCAL_MEM_FENCE)
