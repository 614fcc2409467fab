#define COLUMN (get_global_id(0) % WIDTH)
