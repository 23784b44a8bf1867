typedef struct { uchar on; float3 at; } Light;
kernel void shine(global float *out, local int *scratch, Light light) { *scratch = light.on; *out = light.at.z + *scratch; }
