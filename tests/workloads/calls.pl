#!/usr/bin/perl
# Perl calls whose callers are known. usage: calls.pl CASE. It writes the file `ready`, and runs until it is killed.
use strict;
use warnings;
use utf8;
use feature 'state';
no warnings 'recursion';
use List::Util qw(first);

sub burn {
	my $sum = 0;
	$sum = ($sum * 31 + $_) % 1009 for 1 .. $_[0];    # the hot line
	return $sum;
}

sub sixty  { burn(6000); return }
sub thirty { burn(3000); return }
sub ten    { burn(1000); return }
sub split_time { sixty(); thirty(); ten(); return }

package Größe {
	use overload '+' => sub { main::burn(1500) }, fallback => 1;
	sub new     { return bless {}, shift }
	sub DESTROY { main::burn(1500); return }
	sub 尺寸    { main::burn(1500); return }
}

package Tied {
	sub TIESCALAR { return bless {}, shift }

	# The eval makes Perl call its loop again.
	sub FETCH {
		eval { 1 };
		return main::in_fetch();
	}
}

sub in_fetch { return burn(1500) }
sub compare  { burn(300); return $_[0] <=> $_[1] }
sub by_value { burn(300); return $a <=> $b }
sub matches  { burn(300); return 0 }
sub in_eval  { return burn(1500) }
sub in_regex { return burn(1500) }
sub jumped   { return burn(1500) }
sub jumps    { goto &jumped }
sub on_alarm { return burn(1500) }

sub sorts {
	my @sorted = sort { compare($a, $b) } 3, 1, 4, 2;
	@sorted = sort by_value 3, 1, 4, 2;
	return;
}

sub callback { return first { matches($_) } 1 .. 5 }
sub objects  { my $object = Größe->new; $object->尺寸; return $object + 1 }
sub ties     { tie my $value, 'Tied'; return $value + 0 }
sub evals    { eval 'in_eval(); 1' or die $@; return }
sub loads    { return do './loaded.pl' }
sub signals  { local $SIG{ALRM} = \&on_alarm; kill ALRM => $$; burn(1); return }

sub patterns {
	state $text = 'ab' x 2000;
	'x' =~ /x(?{ in_regex() })/;
	return $text =~ /^(?:a|b|c)*?[cd]/;
}

sub closures {
	my sub lexical { return burn(1500) }
	my $closure = sub { return lexical() };    # the closure
	return $closure->();
}

sub calls { sorts(); callback(); objects(); ties(); evals(); loads(); signals(); patterns(); closures(); jumps(); return }

# Calls so short that most samples meet one as it begins or ends. Each leaf has one caller, at the same depth.
sub left_leaf  { return 1 }
sub right_leaf { return 2 }
sub thrower    { die "thrown\n" }
sub left       { left_leaf() for 1 .. 3; return 0 }
sub right      { right_leaf() for 1 .. 3; return 0 }
sub throws     { thrower(); return }
sub churn      { left(); right(); eval { throws() }; my @sorted = sort { left() } 1, 2; return first { right() } 1 }

sub write_file {
	my ($name, $text) = @_;
	open my $file, '>', "$name.new" or die $!;
	print {$file} $text;
	close $file;
	return rename "$name.new", $name;
}

# Writes Perl's own backtrace to `expected`, outermost first, as "FUNCTION LINE".
sub backtrace {
	my @frames;
	for (my $level = 0; my @call = caller $level; $level++) {
		unshift @frames, ((caller $level + 1)[3] // '<main>') . " $call[2]\n";
	}
	return write_file('expected', join '', @frames);
}

sub descend {
	my ($depth, $bottom) = @_;
	return $bottom->() unless $depth;
	return descend($depth - 1, $bottom) if $depth % 3;
	for my $next ($depth - 1) { return step($next, $bottom) }
}
sub step      { return descend(@_) }
sub spin      { backtrace(), do { burn(1000) while 1 } }
sub doze      { backtrace(), sleep 3600 }
sub deep      { return descend(400, \&spin) }
sub asleep    { return descend(400, \&doze) }
sub in_first  { burn(1000) while 1 }
sub in_second { burn(1000) while 1 }

sub threads {
	require threads;
	threads->create(\&in_second)->detach;
	write_file('ready', 'ready');
	return in_first();
}

my $case = main->can($ARGV[0]);
write_file('loaded.pl', "main::burn(1500);\n");
write_file('ready', 'ready') unless $case == \&threads;
$case->() while 1;
