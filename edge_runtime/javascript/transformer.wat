;; Gives quickjs-rs's TypeScript transformer one entry, whose operands come from the host by calls.
(module
  (import "host" "give" (func $give (param i32)))
  (import "host" "take" (func $take (param i32 i32 i32)))

  (import "transformer" "memory" (memory 0))
  (import "transformer" "qjst_alloc" (func $allocate (param i32) (result i32)))
  (import "transformer" "qjst_transform" (func $transform (param i32 i32 i32 i32 i32) (result i32)))
  (import "transformer" "qjst_result_ptr" (func $result (result i32)))
  (import "transformer" "qjst_result_len" (func $result_length (result i32)))
  (import "transformer" "qjst_error_ptr" (func $error (result i32)))
  (import "transformer" "qjst_error_len" (func $error_length (result i32)))

  (global $strip_typescript i32 (i32.const 0x101))

  ;; The host gives the file's name, and its source straight after.
  (func (export "run") (param $name_length i32) (param $length i32)
    (local $name i32)
    (local $status i32)
    (local.set $name (call $allocate (i32.add (local.get $name_length) (local.get $length))))
    (call $give (local.get $name))
    (local.set $status
      (call $transform
        (local.get $name) (local.get $name_length)
        (i32.add (local.get $name) (local.get $name_length)) (local.get $length)
        (global.get $strip_typescript)))
    (if (local.get $status)
      (then (call $take (local.get $status) (call $error) (call $error_length)))
      (else (call $take (local.get $status) (call $result) (call $result_length))))))
