/* Objects that come from other APIs. Headers for those may be absent, so their types are spelt as what they are. */
#include "interpose/opencl/memory_objects.h"
#include "interpose/opencl/ranges.h"

/* clang-format off */
#define IN_CONTEXT (cl_context) context, (cl_mem_flags) flags
#define TEXTURE_PARAMETERS (IN_CONTEXT, (cl_uint) target, (cl_int) miplevel, (cl_uint) texture, (cl_int *) errcode_ret)

CL_MAKE(EXPORT, cl_mem, clCreateFromGLBuffer, (IN_CONTEXT, (cl_uint) bufobj, (cl_int *) errcode_ret), CREATES_IMPORTED)
CL_MAKE(EXPORT, cl_mem, clCreateFromGLRenderbuffer, (IN_CONTEXT, (cl_uint) renderbuffer, (cl_int *) errcode_ret),
        CREATES_IMPORTED)
CL_MAKE(EXPORT, cl_mem, clCreateFromGLTexture, TEXTURE_PARAMETERS, CREATES_IMPORTED)
CL_MAKE(EXPORT, cl_mem, clCreateFromGLTexture2D, TEXTURE_PARAMETERS, CREATES_IMPORTED)
CL_MAKE(EXPORT, cl_mem, clCreateFromGLTexture3D, TEXTURE_PARAMETERS, CREATES_IMPORTED)
CL_MAKE(EXPORT, cl_mem, clCreateFromEGLImageKHR,
        ((cl_context) context, (CLeglDisplayKHR) egldisplay, (CLeglImageKHR) eglimage, (cl_mem_flags) flags,
         (const cl_egl_image_properties_khr *) properties, (cl_int *) errcode_ret),
        CREATES_IMPORTED)
CL_MAKE(BY_ADDRESS, cl_mem, clImportMemoryARM,
        (IN_CONTEXT, (const intptr_t *) properties, (void *) memory, (size_t) size, (cl_int *) errcode_ret),
        CREATES_IMPORTED)
CL_MAKE(BY_ADDRESS, cl_mem, clCreateFromVA_APIMediaSurfaceINTEL,
        (IN_CONTEXT, (unsigned *) surface, (cl_uint) plane, (cl_int *) errcode_ret), CREATES_IMPORTED)
NEEDS_NO_CHECK(opencl, clGetDeviceIDsFromVA_APIMediaAdapterINTEL);

CL_MAKE(EXPORT, cl_event, clCreateEventFromGLsyncKHR, ((cl_context) context, (cl_GLsync) sync, (cl_int *) errcode_ret),
        SUBJECT(cl_contexts, context), CREATES(cl_events))
CL_MAKE(EXPORT, cl_event, clCreateEventFromEGLSyncKHR,
        ((cl_context) context, (CLeglSyncKHR) sync, (CLeglDisplayKHR) display, (cl_int *) errcode_ret),
        SUBJECT(cl_contexts, context), CREATES(cl_events))

CL_CALL(EXPORT, clGetGLObjectInfo, ((cl_mem) memobj, (cl_uint *) gl_object_type, (cl_uint *) gl_object_name),
        USES(cl_mems, memobj))
CL_CALL(EXPORT, clGetGLTextureInfo, ((cl_mem) memobj, (cl_uint) param_name, INFO_PARAMETERS), USES(cl_mems, memobj))
CL_CALL(EXPORT, clGetGLContextInfoKHR, ((const cl_context_properties *) properties, (cl_uint) param_name, INFO_PARAMETERS),
        NO_ROLES)
CL_CALL(BY_ADDRESS, clGetSupportedGLTextureFormatsINTEL,
        (IN_CONTEXT, (cl_uint) image_type, (cl_uint) num_entries, (cl_uint *) gl_formats, (cl_uint *) num_formats),
        USES(cl_contexts, context))
NEEDS_NO_CHECK(opencl, clGetSupportedVA_APIMediaSurfaceFormatsINTEL);

#define HANDS_OVER(linkage, name, role) \
    CL_CALL(linkage, name, (ON_QUEUE, (cl_uint) num_objects, (const cl_mem *) mem_objects, EVENT_PARAMETERS), \
            QUEUE(command_queue), BUFFERS(ACCESS_MAY_WRITE, CERTAINTY_DECLARED, mem_objects, num_objects), EVENTS, role)
/* The owner's next use of the objects may wait for the commands so far, and the program may wait for that use. */
#define OWNER_WAITS TELLS_OTHERS("lets another API wait for commands")
HANDS_OVER(EXPORT, clEnqueueAcquireGLObjects, NO_ROLES)
HANDS_OVER(EXPORT, clEnqueueReleaseGLObjects, OWNER_WAITS)
HANDS_OVER(EXPORT, clEnqueueAcquireEGLObjectsKHR, NO_ROLES)
HANDS_OVER(EXPORT, clEnqueueReleaseEGLObjectsKHR, OWNER_WAITS)
HANDS_OVER(BY_ADDRESS, clEnqueueAcquireExternalMemObjectsKHR, NO_ROLES)
HANDS_OVER(BY_ADDRESS, clEnqueueReleaseExternalMemObjectsKHR, NO_ROLES)
HANDS_OVER(BY_ADDRESS, clEnqueueAcquireGrallocObjectsIMG, NO_ROLES)
HANDS_OVER(BY_ADDRESS, clEnqueueReleaseGrallocObjectsIMG, OWNER_WAITS)
HANDS_OVER(BY_ADDRESS, clEnqueueAcquireVA_APIMediaSurfacesINTEL, NO_ROLES)
HANDS_OVER(BY_ADDRESS, clEnqueueReleaseVA_APIMediaSurfacesINTEL, OWNER_WAITS)

CL_MAKE(BY_ADDRESS, void *, clCreateAcceleratorINTEL,
        ((cl_context) context, (cl_uint) accelerator_type, (size_t) descriptor_size, (const void *) descriptor,
         (cl_int *) errcode_ret),
        SUBJECT(cl_contexts, context), CREATES(cl_accelerators))
CL_CALL(BY_ADDRESS, clGetAcceleratorInfoINTEL, ((void *) accelerator, (cl_uint) param_name, INFO_PARAMETERS),
        USES(cl_accelerators, accelerator))
CL_CALL(BY_ADDRESS, clRetainAcceleratorINTEL, ((void *) accelerator), RETAINS(cl_accelerators, accelerator))
CL_CALL(BY_ADDRESS, clReleaseAcceleratorINTEL, ((void *) accelerator), RELEASES(cl_accelerators, accelerator))
/* clang-format on */
