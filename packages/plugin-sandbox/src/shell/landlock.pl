#!/usr/bin/perl
# Runs its arguments under a rule of Landlock, by which a program reaches only the Unix sockets that programs under the same rule have
# made. With no arguments, it only tells whether the kernel has that rule. A shell cannot make these calls, and Perl comes with nearly every Linux.
my ($CREATE_RULESET, $ADD_RULE, $RESTRICT_SELF) = (444, 445, 446);
my ($PATH_BENEATH, $REFER, $RESOLVE_UNIX) = (1, 1 << 13, 1 << 16);

my $handled = pack "Q", $RESOLVE_UNIX | $REFER;
my $ruleset = syscall $CREATE_RULESET, $handled, length $handled, 0;
$ruleset >= 0 or die "Landlock cannot judge Unix sockets: $!\n";
exit unless @ARGV;

# Every ruleset forbids moving a file to another folder, unless it allows that by name.
open my $root, "<", "/" or die "Landlock cannot be given the root folder: $!\n";
my $rule = pack "Ql", $REFER, fileno $root;
syscall($ADD_RULE, $ruleset, $PATH_BENEATH, $rule, 0) == 0 && syscall($RESTRICT_SELF, $ruleset, 0) == 0
  or die "Landlock has refused its rule: $!\n";
exec { $ARGV[0] } @ARGV or die "$ARGV[0] cannot be run: $!\n";
