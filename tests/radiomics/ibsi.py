"""IBSI's tags, and the features that they stand for."""


def _tags(prefix, group, pairs):
    return {f"{prefix}_{tag}": f"{group}_{name}" for tag, name in (pair.split("=") for pair in pairs.split())}


FIRST_ORDER = _tags(
    "stat",
    "firstorder",
    """mean=Mean var=Variance skew=Skewness kurt=Kurtosis median=Median min=Minimum p10=10Percentile
    p90=90Percentile max=Maximum iqr=InterquartileRange range=Range mad=MeanAbsoluteDeviation
    rmad=RobustMeanAbsoluteDeviation energy=Energy rms=RootMeanSquared""",
)
OTHERS = _tags("ih", "firstorder", "entropy=Entropy uniformity=Uniformity") | _tags(
    "morph",
    "shape",
    """volume=MeshVolume vol_approx=VoxelVolume area_mesh=SurfaceArea av=SurfaceVolumeRatio
    comp_1=Compactness1 comp_2=Compactness2 sph_dispr=SphericalDisproportion sphericity=Sphericity
    diam=Maximum3DDiameter pca_maj_axis=MajorAxisLength pca_min_axis=MinorAxisLength
    pca_least_axis=LeastAxisLength pca_elongation=Elongation pca_flatness=Flatness""",
)
TEXTURE = {
    **_tags(
        "cm",
        "glcm",
        """joint_max=MaximumProbability joint_avg=JointAverage joint_var=SumSquares joint_entr=JointEntropy
        diff_avg=DifferenceAverage diff_var=DifferenceVariance diff_entr=DifferenceEntropy sum_avg=SumAverage
        sum_var=ClusterTendency sum_entr=SumEntropy energy=JointEnergy contrast=Contrast
        dissimilarity=DifferenceAverage inv_diff=Id inv_diff_norm=Idn inv_diff_mom=Idm inv_diff_mom_norm=Idmn
        inv_var=InverseVariance corr=Correlation auto_corr=Autocorrelation clust_tend=ClusterTendency
        clust_shade=ClusterShade clust_prom=ClusterProminence info_corr1=Imc1 info_corr2=Imc2""",
    ),
    **_tags(
        "rlm",
        "glrlm",
        """sre=ShortRunEmphasis lre=LongRunEmphasis lgre=LowGrayLevelRunEmphasis hgre=HighGrayLevelRunEmphasis
        srlge=ShortRunLowGrayLevelEmphasis srhge=ShortRunHighGrayLevelEmphasis
        lrlge=LongRunLowGrayLevelEmphasis lrhge=LongRunHighGrayLevelEmphasis glnu=GrayLevelNonUniformity
        glnu_norm=GrayLevelNonUniformityNormalized rlnu=RunLengthNonUniformity
        rlnu_norm=RunLengthNonUniformityNormalized r_perc=RunPercentage gl_var=GrayLevelVariance
        rl_var=RunVariance rl_entr=RunEntropy""",
    ),
    **_tags(
        "szm",
        "glszm",
        """sze=SmallAreaEmphasis lze=LargeAreaEmphasis lgze=LowGrayLevelZoneEmphasis
        hgze=HighGrayLevelZoneEmphasis szlge=SmallAreaLowGrayLevelEmphasis
        szhge=SmallAreaHighGrayLevelEmphasis lzlge=LargeAreaLowGrayLevelEmphasis
        lzhge=LargeAreaHighGrayLevelEmphasis glnu=GrayLevelNonUniformity
        glnu_norm=GrayLevelNonUniformityNormalized zsnu=SizeZoneNonUniformity
        zsnu_norm=SizeZoneNonUniformityNormalized z_perc=ZonePercentage gl_var=GrayLevelVariance
        zs_var=ZoneVariance zs_entr=ZoneEntropy""",
    ),
    **_tags(
        "ngt",
        "ngtdm",
        "coarseness=Coarseness contrast=Contrast busyness=Busyness complexity=Complexity strength=Strength",
    ),
    **_tags(
        "ngl",
        "gldm",
        """lde=SmallDependenceEmphasis hde=LargeDependenceEmphasis lgce=LowGrayLevelEmphasis
        hgce=HighGrayLevelEmphasis ldlge=SmallDependenceLowGrayLevelEmphasis
        ldhge=SmallDependenceHighGrayLevelEmphasis hdlge=LargeDependenceLowGrayLevelEmphasis
        hdhge=LargeDependenceHighGrayLevelEmphasis glnu=GrayLevelNonUniformity dcnu=DependenceNonUniformity
        dcnu_norm=DependenceNonUniformityNormalized gl_var=GrayLevelVariance dc_var=DependenceVariance
        dc_entr=DependenceEntropy""",
    ),
    **_tags("ngl", "firstorder", "glnu_norm=Uniformity"),
}
