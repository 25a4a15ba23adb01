# ruby calls.rb CASE [ARGUMENT]: a program whose calls are known. It prints "ready", and runs until it is killed.
require "zlib"
$stdout.sync = true

def burn(turns)
  total = 0
  while turns > 0
    total = (total + turns * turns) % 1_000_003; turns -= 1 # the hot line
  end
  total
end

def repeat
  200.times { yield } # enough for YJIT to compile it
  puts "ready"
  yield while true
end

class Shares
  def sixty(turns); burn(6 * turns); end
  def thirty(turns); burn(3 * turns); end
  def ten(turns); burn(turns); end

  def work(turns)
    sixty(turns)
    thirty(turns)
    ten(turns)
  end
end

def split
  shares = Shares.new
  repeat { shares.work(rand(500..2500)) } # a fixed length could fall in step with the samples
end

# Writes Ruby's own backtrace of its caller, as FILE:LINE, a tab and the label, from the root. Each built-in method
# gets the line of its caller, as one that is written in C does.
def write_backtrace(path)
  place = nil
  lines = caller_locations(1).reverse.map do |frame|
    place = "#{File.basename(frame.path)}:#{frame.lineno}" unless frame.path.start_with?("<internal:")
    "#{place}\t#{frame.label}\n"
  end
  File.write(path, lines.join)
end

module Shop
  module Priced
    def price(depth, &block)
      "cost: 12" =~ /\d+/ # puts a match record in the place of the method entry
      Größe.descend(depth, &block)
    end
  end

  class Größe
    40.times { |i| instance_variable_set("@setting#{i}", i) }

    def self.descend(depth, &block)
      depth.zero? ? block.call : descend(depth - 1, &block)
    end
  end

  class Cart
    include Priced

    # Its call lies far into its line table.
    class_eval "def long(depth, &block)\nn = 0\n#{"n += 1\n" * 700}price(depth, &block)\nend", "generated.rb", 1

    def self.declare
      define_method(:declared) { |depth, &block| long(depth, &block) }
    end
    declare

    def total(depth, &block)
      [2, 1].sort do
        { a: 1 }.each_pair { declared(depth, &block) }
        0
      end
    end
  end
end

def at_the_spot(is_last)
  is_last && (write_backtrace("backtrace.txt"); puts "ready"); burn(is_last ? 10**6 : 1) while is_last
end

def spot(depth)
  101.times { |turn| Shop::Cart.new.total(Integer(depth)) { at_the_spot(turn == 100) } }
end

DATA_TO_COMPRESS = Array.new(20_000) { |i| 97 + i * i % 7 % 2 }.pack("C*")

def compress; Zlib::Deflate.deflate(DATA_TO_COMPRESS, 9); end
def in_fiber; burn(20_000); end
def in_enumerator; burn(20_000); end
def in_main; burn(20_000); end
def nap; sleep; end

# Compressing releases the global lock, so two threads run at once.
def threads
  Thread.new { nap }
  Thread.new { compress while true }
  fiber = Fiber.new { (in_fiber; Fiber.yield) while true }
  numbers = Enumerator.new { |out| (in_enumerator; out << 1) while true }
  repeat { fiber.resume; numbers.next; in_main; Thread.pass }
end

def asleep
  Thread.new { nap }
  Thread.pass until Thread.list.last.stop?
  puts "ready"
  Queue.new.pop
end

def collect; GC.start; end

# One thread does nothing but collect, while another runs beside it without the global lock.
def collecting
  Thread.new { compress while true }
  puts "ready"
  (collect; in_main; Thread.pass) while true
end

def in_child; burn(20_000); end

def forked
  Thread.new { fork { repeat { in_child } } }.join
  sleep
end

def in_ractor; burn(20_000); end

def ractors
  Warning[:experimental] = false
  Ractor.new { in_ractor while true }
  repeat { in_main }
end

def run_even; burn(2000); end
def run_odds; burn(2000); end

# Classes and methods of equal sizes are made, moved and freed, so each soon has the address of another.
def replaced
  turn = 0
  repeat do
    word = (turn += 1).even? ? "even" : "odds"
    name = word.capitalize
    eval "class #{name}; def made_#{word}; GC.compact if #{turn % 400 > 397}; run_#{word}; end; end", TOPLEVEL_BINDING, "#{word}.rb"
    Object.send(:remove_const, name).new.send("made_#{word}")
  end
end

def left_leaf(n); a = b = c = n; a + b + c; end
def right_leaf(n); n + 1; end
def left(n); left_leaf(n); n.to_s; end
def right(n); right_leaf(n); n.chr; end
def yields; [1, 2].each { |n| right(n) }; end
def raises; [1].each { raise IOError }; rescue IOError; nil; end

# Nearly all of its time goes to entering and leaving frames.
def brief
  fiber = Fiber.new { (yields; Fiber.yield) while true }
  repeat do
    i = 0
    (left(i); right(i); yields; i += 1) while i < 20
    raises
    fiber.resume
  end
end

send(*ARGV)
