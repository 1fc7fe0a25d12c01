# Work for Perl: index the words of each batch of lines, and print the commonest.
use strict;
use warnings;

my %lines_of;
while (my $line = <>) {
    push @{ $lines_of{$_} }, $. for $line =~ /\w+/g;
    next if $. % 5000;
    my ($commonest) = sort { @{ $lines_of{$b} } <=> @{ $lines_of{$a} } or $a cmp $b } keys %lines_of;
    print "$commonest\n";
    %lines_of = ();
}
