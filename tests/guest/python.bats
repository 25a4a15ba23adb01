#!/usr/bin/env bats
# Python frames on the oldest kernel and on arm64. The guest has the interpreter, and next to none of its library.
# kernels: 5.10 arm64
# more kernels in test-all: 6.1 arm64-5.10
# vm: --steady --with python3 --with /usr/lib/python3.*/os.py --with /usr/lib/python3.*/encodings

load ../lib/helpers

@test "Python, C, a Python callback and zlib are in their order, on two threads" {
	cat >script.py <<-'END'
		import _thread, time, zlib

		def until(seconds, work):
		    end = time.thread_time() + seconds
		    while time.thread_time() < end:
		        work()

		def arithmetic():
		    total = 0
		    for number in range(5000):
		        total = (total + number * number) % 1000003

		def compress():
		    zlib.compress(data, 9)

		def sort_key(item):
		    until(0.3, arithmetic)
		    return item

		def worker():
		    until(0.3, compress)
		    done.release()

		data = bytes(97 + number * number % 7 % 2 for number in range(50000))
		done = _thread.allocate_lock()
		done.acquire()
		until(0.5, time.time)
		_thread.start_new_thread(worker, ())
		sorted([1], key=sort_key)
		done.acquire()
	END
	"$EBPROF" -U -F 499 --no-inline -o out.folded -- python3 -S script.py
	J='_\[j\]'
	assert_at_least "$(folded_total out.folded ";arithmetic$J")" 100 "the samples in arithmetic"
	assert_at_least "$(folded_total out.folded ";compress$J")" 100 "the samples in compress"
	assert_share out.folded ";Py_BytesMain;.*;<module>$J;([^;]*[^j].;)+sort_key$J;until$J;arithmetic$J" \
		100 100 ";arithmetic$J"
	assert_share out.folded ";worker$J;until$J;compress$J;.*deflate" 85 100 ";compress$J"
	refute_stack out.folded 'incomplete.*(arithmetic|compress)|<module>.*worker'
}
